// Tells a logo that cannot be read from other reasons for which a sheet fails.
#image(read("logo", encoding: none), width: 2cm)
