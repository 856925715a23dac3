any_case: true
ignore: '[012]?(_[bies])?$|\*'  # stress digits, Kaldi's word positions, and L2-ARCTIC's mark of an accent
classes: {labial: p pd, alveolar: t td, velar: k kd}  # a final D means unreleased
voiced: {labial: b bd, alveolar: d dd, velar: g gd}
allophones: {p: pd, t: td, k: kd, b: bd, d: dd, g: gd}
releases: h asp rel burst
vowels: iy ih eh ey ae aa aw ay ah ao oy ow uh uw ux er ax ix axr ax-h
semivowels: l r w y el
nasals: m n ng em en eng nx
fricatives: s sh z zh f th v dh hh hv
affricates: ch jh
flaps: dx q
silences: ['', sil, sp, pau, epi, 'h#', '<p:>', <eps>, <sil>,
  ns, br, cg, lg, ls, '{ns}', '{br}', '{cg}', '{lg}', '{ls}', '{sl}']  # FAVE's noise, breath, cough, laugh, lip smack
others: spn <usb> <nib>
