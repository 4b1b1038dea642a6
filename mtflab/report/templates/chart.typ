// One chart under its heading. 0.75 pt is one of the chart's own pixels.
#let data = json(bytes(sys.inputs.data))
#set page(width: data.width * 0.75pt, height: auto, margin: (x: 0pt, y: 6pt), fill: white)
#set text(font: data.fonts, size: 8.25pt, fill: rgb("#5a6673"))
#set block(spacing: 4pt)
#pad(x: 9pt)[
  #text(size: 9pt, weight: "semibold", fill: rgb("#1c2733"), data.title) \
  #data.source
]
#image("chart.svg", width: 100%)
