base: arpabet
closures: {labial: pcl, alveolar: tcl, velar: kcl}
voiced_closures: {labial: bcl, alveolar: dcl, velar: gcl}
allophones: {p: pcl, t: tcl, k: kcl, b: bcl, d: dcl, g: gcl}  # An unreleased stop has only its closure's label.
