any_case: true
ignore: '[012]?(_[bies])?$'  # stress digits, and Kaldi's word positions
classes: {labial: p, alveolar: t, velar: k}
voiced: {labial: b, alveolar: d, velar: g}
vowels: iy ih eh ey ae aa aw ay ah ao oy ow uh uw ux er ax ix axr ax-h
semivowels: l r w y el
nasals: m n ng em en eng nx
fricatives: s sh z zh f th v dh hh hv
affricates: ch jh
flaps: dx q
silences: ['', sil, sp, pau, epi, 'h#', '<p:>', <eps>, <sil>]
