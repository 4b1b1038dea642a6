"""Stateful stand-ins for the serial instruments, each at the far end of its own pty."""

import os
import random
import re
import select
import threading
import time
import tty

JUNK = b"\x00\xfe\xff"


class Emulator:
    """`rough` makes replies late, splits them into pieces, and puts junk before some."""

    def __init__(self, link, rough=False):
        self.link, self.port, self.rough = link, str(link), rough
        self.heard, self.mute, self.unplug_on = b"", False, None
        self.random = random.Random(1)
        self.plug_in()

    def plug_in(self):
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        self.link.symlink_to(os.ttyname(self._slave))
        self._plugged = True
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def unplug(self):
        self._plugged = False
        self._thread.join()

    def _run(self):
        while self._plugged:
            if select.select([self._master], [], [], 0.005)[0]:
                arrived = os.read(self._master, 4096)
                self.heard += arrived
                self.receive(arrived)
                if self.unplug_on and self.unplug_on in arrived:
                    self._plugged, self.unplug_on = False, None
            self.tick()
        self.link.unlink()
        os.close(self._master)
        os.close(self._slave)

    def say(self, reply):
        if self.mute:
            return
        if self.rough:
            if self.random.random() < 0.2:
                reply = JUNK + reply
            cut = self.random.randrange(len(reply) + 1)
            os.write(self._master, reply[:cut])
            time.sleep(self.random.uniform(0, 0.015))
            reply = reply[cut:]
        os.write(self._master, reply)

    def tick(self):
        pass


class Grbl(Emulator):
    y_mm = 0.0

    def __init__(self, link, rough=False, settings=None, speed_up=50):
        self.settings = {1: 255, 10: 1, 13: 0, 20: 0, 22: 0, 100: 250, 110: 500, 120: 10, 130: 200} | (
            settings or {}
        )
        self.speed_up, self.work_offset = speed_up, 3.0
        self.banner, self.locked = "Grbl 1.1h ['$' for help]", "Alarm"
        self.carriage_mm = 0.0  # where it really is, whatever the firmware counts
        self.power_up()
        super().__init__(link, rough)

    def power_up(self):
        self.zero_mm, self.move, self.feed, self.waiting = self.carriage_mm, None, None, False
        self.state = "Alarm" if self.settings[22] else "Idle"
        self._line, self._halted, self._offset_due = b"", False, True

    @property
    def position_mm(self):
        return self.carriage_mm - self.zero_mm

    def line(self, text):
        self.say(f"{text}\r\n".encode())

    def tick(self):
        if self.move:
            start, target, began, duration = self.move
            done = min((time.monotonic() - began) / duration, 1)
            self.carriage_mm = start + done * (target - start)
            if done == 1:
                self.move, self.state = None, "Idle"
        if self.waiting and self.state == "Idle":
            self.waiting = False
            self.line("ok")

    def receive(self, arrived):
        for byte in (bytes([value]) for value in arrived):
            self.tick()
            if byte == b"\x18":
                self._reset()
            elif self._halted:
                continue
            elif byte == b"?":
                self._report()
            elif byte == b"!":
                self.state, self.move = "Hold:0" if self.move else self.state, None
            elif byte in b"\r\n":
                line, self._line = self._line.decode(), b""
                if reply := self.execute(line):
                    self.line(reply)
            else:
                self._line += byte

    def _reset(self):
        if self.move:
            self.line("ALARM:3")
        self.state = "Alarm" if self.move or self.state == "Alarm" else "Idle"
        self.move, self.waiting, self._line, self._halted, self._offset_due = None, False, b"", False, True
        self.line(f"\r\n{self.banner}")
        if self.state == "Alarm":
            self.line("[MSG:'$H'|'$X' to unlock]")

    def _report(self):
        kind, shown = (
            ("M", self.position_mm) if self.settings[10] else ("W", self.position_mm - self.work_offset)
        )
        offset = f"|WCO:{self.work_offset:.3f},0.000,0.000" if self._offset_due else ""
        self._offset_due = False
        state = self.locked if self.state == "Alarm" else self.state
        self.line(f"<{state}|{kind}Pos:{shown:.3f},{self.y_mm:.3f},0.000|FS:0,0{offset}>")

    def execute(self, line):
        if line == "$$":
            for number, value in self.settings.items():
                self.line(f"${number}={value:.3f}" if number >= 100 else f"${number}={value}")
            return "ok"
        if line == "$H":
            if not self.settings[22]:
                return "error:5"
            self.carriage_mm, self.zero_mm, self.state = 49.0, 50.0, "Idle"
            return "ok"
        if line.startswith("$"):
            return "error:2"
        return self._g_code(line.replace(" ", ""))

    def _g_code(self, line):
        if line and self.state == "Alarm":
            return "error:9"
        if "," in line:
            return "error:1"
        words = [(letter, float(number)) for letter, number in re.findall(r"([A-Za-z])(-?[\d.]+)", line)]
        if any(
            key not in "GXFP" or (key == "G" and value not in (1, 4, 21, 53, 90, 94)) for key, value in words
        ):
            return "error:20"
        values = dict(words)
        self.feed = values.get("F", self.feed)
        if ("G", 4) in words:
            self.waiting = True
            return None
        if "X" not in values:
            return "ok"
        if not self.feed:
            return "error:22"
        target = round((values["X"] + (0 if ("G", 53) in words else self.work_offset)) * 250) / 250
        if self.settings[20] and not -self.settings[130] <= target <= 0:
            self.state, self._halted = "Alarm", True
            return "ALARM:2"
        duration = abs(target - self.position_mm) / self.feed * 60 / self.speed_up + 1e-6
        self.move, self.state = (self.carriage_mm, target + self.zero_mm, time.monotonic(), duration), "Run"
        if self.rough:
            self.line("[MSG:Check Door]")
        return "ok"


class GrblHead(Grbl):
    """Its Y axis arrives when X does, and `arrived` is then told where both really are."""

    def __init__(self, link, arrived=lambda x, y: None, settings=None, **options):
        self.arrived, self.y_carriage_mm, self._y_target_mm = arrived, 0.0, None
        super().__init__(link, settings={101: 250, 111: 500, 121: 10} | (settings or {}), **options)

    def power_up(self):
        super().power_up()
        self.y_mm, self._y_target_mm = 0.0, None

    def tick(self):
        waiting, self.waiting = self.waiting, False
        super().tick()
        self.waiting = waiting
        if self._y_target_mm is not None and not self.move:
            self.y_carriage_mm += self._y_target_mm - self.y_mm
            self.y_mm, self._y_target_mm = self._y_target_mm, None
            self.arrived(self.carriage_mm, self.y_carriage_mm)
        if not self.move:
            super().tick()

    def execute(self, line):
        if word := re.search(r" Y(-?[\d.]+)", line):
            self._y_target_mm, line = round(float(word[1]) * 250) / 250, line.replace(word[0], "")
        return super().execute(line)


class Korad(Emulator):
    """Starts as a careless last user left it: on, at 30 V."""

    def __init__(self, link, rough=False):
        self.volts, self.amps, self.on, self.ohms, self.most_volts = 30.0, 5.0, True, 24.0, 31
        self.switched_on_at, self.drops = [], []
        self.newline, self.starts_in_s, self._unended, self._on_since = b"", 0, b"", 0
        super().__init__(link, rough)

    def receive(self, arrived):
        if self.newline:  # such models act on whole lines only
            *lines, self._unended = (self._unended + arrived).split(b"\n")
            arrived = b" ".join(line for line in lines if line.count(b"?") < 2)
        # A loaded computer may hand over two commands at once, so they are told apart by their form.
        for command in re.findall(
            r"\*IDN\?|[A-Z]+1?\?|VSET1:\d\d\.\d\d|ISET1:\d\.\d{3}|OUT[01]", arrived.decode()
        ):
            if command in self.drops:
                self.drops.remove(command)
            else:
                self._execute(command)

    def _execute(self, command):
        draws = self.on and time.monotonic() > self._on_since + self.starts_in_s
        replies = {
            "*IDN?": b"TENMA 72-2540 V2.1\x00\x01",
            "VSET1?": b"%05.2f" % self.volts,
            "ISET1?": b"%05.3fK" % self.amps,
            "IOUT1?": b"%05.3f" % (draws * min(self.volts / self.ohms, self.amps)),
            "STATUS?": bytes([0x10 | (self.volts / self.ohms < self.amps) | 0x40 * self.on]),
        }
        if command in replies:
            self.say(replies[command] + self.newline)
        elif command.startswith("VSET1:"):
            self.volts = min(float(command[6:]), self.most_volts)
        elif command.startswith("ISET1:"):
            self.amps = float(command[6:])
        elif command.startswith("OUT"):
            self.on, self._on_since = command == "OUT1", time.monotonic()
            self.switched_on_at += [(self.volts, self.amps)] * self.on


class Jrt(Emulator):
    """`script` holds the next replies: a distance, ("error", code) or "corrupt"."""

    def __init__(self, link, rough=False):
        self.distance_mm, self.script, self.laser, self._awake, self._frame = 2730, [], False, False, b""
        super().__init__(link, rough)

    def receive(self, arrived):
        for byte in arrived:
            if not self._awake:
                self._awake = byte == 0x55
                self.say(b"\0" * self._awake)
            elif self._frame or byte == 0xAA:
                self._frame += bytes([byte])
                if len(self._frame) == 9:
                    request, self._frame = self._frame.hex(), b""
                    self._execute(request)

    def _execute(self, request):
        if request == "aa0001be00010000c0":
            self.laser = False
            self.say(bytes.fromhex(request))
        elif request == "aa0000200001000021":
            self.laser = True
            reply = self.script.pop(0) if self.script else self.distance_mm
            if isinstance(reply, tuple):
                frame = bytes.fromhex(f"ee0000000001{reply[1]:04x}")
            else:
                frame = bytes.fromhex(f"aa0000220003{99 if reply == 'corrupt' else reply:08x}00aa")
            self.say(frame + bytes([(sum(frame[1:]) + (reply == "corrupt")) % 256]))
