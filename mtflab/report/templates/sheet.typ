// The customer's sheet. report/sheet.py gives it every word that changes, as data.
#let data = json(bytes(sys.inputs.data))
#let (ink, soft, rule) = (rgb("#1c2733"), rgb("#5a6673"), 0.5pt + rgb("#c5ccd3"))
#let (colour, tint) = (
  sound: ("#18794e", "#e9f6ef"), faulty: ("#b3261e", "#fdecea"),
  suspect: ("#8a5a00", "#fdf4dc"), undecided: ("#4a5568", "#eceff4"),
).at(data.answer.condition).map(rgb)

#set document(title: data.title)
#set text(font: data.fonts, size: 9.5pt, fill: ink, lang: "en")
#set par(leading: 0.55em, spacing: 0.8em)
#set block(spacing: 1.1em)
#set page(
  paper: data.paper,
  margin: (x: 16mm, top: 14mm, bottom: 17mm),
  footer: context text(size: 7pt, fill: soft)[
    #data.made #h(1fr) #if data.zoom != false [Page #counter(page).display() of 2]
  ],
)

#let small(body) = text(size: 0.82em, fill: soft, body)
#let remark(body, edge, fill) = block(
  width: 100%, inset: (x: 1em, y: 0.6em), stroke: (left: 3pt + rgb(edge)), fill: rgb(fill), text(size: 0.9em, body),
)

// Everything is sized in em, so that a page with much to say shrinks until it fits.
#let one-page(top, bottom) = layout(page => {
  let at(scale, body) = block(width: page.width, spacing: 0pt, text(size: scale * 9.5pt, body))
  let fits(scale) = measure(at(scale, top)).height + measure(at(scale, bottom)).height + 12pt <= page.height
  let scale = range(22, 10, step: -1).map(step => step / 20).find(fits)
  if scale == none { panic("It has more text than fits. Shorten the names, or the shop's footer.") }
  block(height: page.height, { at(scale, top); v(1fr); at(scale, bottom) })
})

#let letterhead = if data.has_logo or data.shop.name != "" or data.shop.address != "" {
  let logo = if data.has_logo {
    let picture = read("logo", encoding: none)
    context {
      let natural = measure(image(picture, height: 4.6em)).width
      pad(right: 1.4em, image(picture, width: calc.min(natural, 15em.to-absolute())))
    }
  }
  grid(
    columns: (auto, 1fr, if data.shop.address.len() > 60 { 19em } else { auto }),
    align: (left + horizon, left + horizon, right + horizon),
    logo, pad(right: 1em, text(size: 1.55em, weight: "bold", data.shop.name)), small(data.shop.address),
  )
  line(length: 100%, stroke: 1pt + ink)
}

#let lens(facts) = {
  small[Lens test]
  block(above: 0.7em, text(size: 1.9em, weight: "bold", data.lens))
  par(leading: 0.9em, facts.map(((name, value)) => box(baseline: top, [#small(name) \ #value])).join(h(2em, weak: true)))
  if data.simulated != "" { remark(data.simulated, "#7b5ea7", "#f3effa") }
}

#let answer = block(width: 100%, inset: (x: 1.3em, y: 1.1em), stroke: (left: 5pt + colour), fill: tint, {
  let badge = box(fill: colour, radius: 3pt, inset: (x: 0.6em, y: 0.45em), text(fill: white, data.answer.word))
  text(size: 1.35em, weight: "bold", grid(columns: 2, gutter: 0.7em, align: horizon, badge, data.answer.headline))
  let concerns = data.answer.concerns.map(((claim, evidence)) => if claim == "" { evidence } else [#strong(claim) #evidence])
  if concerns.len() > 1 { enum(..concerns) } else if concerns.len() == 1 { par(concerns.first()) }
  if data.answer.steps.len() > 0 { par[*What to do next.* #data.answer.steps.join(" ")] }
  if data.answer.scope != "" { par(small(data.answer.scope)) }
})

#let drawings(some, height, columns: 2) = grid(
  columns: (1fr,) * columns, column-gutter: 1.5em, row-gutter: 0.6em,
  ..some.map(((caption, _)) => text(size: 0.9em, weight: "bold", caption)),
  ..some.map(((caption, file)) => grid.cell(y: 1, image(file, width: 100%, height: height, fit: "contain", alt: caption))),
)

#let figures(given) = if given != false and given.rows.len() > 0 {
  table(
    columns: (auto, 1fr, 1fr, 1.3fr), stroke: (_, _) => (bottom: rule), inset: (left: 0pt, right: 1.5em, y: 0.5em),
    table.header(..given.head.map(name => small(strong(name)))),
    ..given.rows.map(row => (row.name, ..row.cells.map(((pair, margin)) => [#pair #small(margin)]))).flatten(),
  )
}

#let signature = {
  v(3.4em)
  grid(
    columns: (2fr, 1fr), column-gutter: 3em, stroke: (top: 0.6pt + ink), inset: (top: 0.6em),
    small(data.shop.signature), small[Date],
  )
  if data.shop.footer != "" { block(small(data.shop.footer)) }
}

#one-page(
  {
    letterhead
    lens(data.identity)
    answer
    if data.warnings.len() > 0 {
      remark(data.warnings.map(one => par[*Warning:* #one]).join(), "#c8401e", "#fdf0eb")
    }
    if data.drawings.len() > 0 { drawings(data.drawings, 18em) }
    figures(data.table)
    par(small(data.explanation))
  },
  signature,
)

#if data.zoom != false {
  pagebreak(weak: true)
  one-page(
    {
      lens(data.identity.slice(0, calc.min(3, data.identity.len())))
      let pairs = data.zoom.drawings
      if pairs.len() > 4 {  // there is room only for the frames
        for three in pairs.map(array.first).chunks(3) { drawings(three, 12em, columns: 3) }
      } else {
        for pair in pairs { drawings(pair, calc.min(19, 54 / pairs.len()) * 1em) }
      }
      figures(data.zoom.table)
    },
    [],
  )
}
