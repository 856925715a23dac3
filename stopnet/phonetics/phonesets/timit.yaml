base: arpabet
closures: {labial: pcl, alveolar: tcl, velar: kcl}
voiced_closures: {labial: bcl, alveolar: dcl, velar: gcl}
