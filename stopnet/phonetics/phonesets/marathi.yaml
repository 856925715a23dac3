# Karjigi & Rao's four voiceless unaspirated stops. Marathi has no alveolar stop, so a plain t is dental.
base: ipa
classes:
  labial: [p]
  dental: [t̪, t]
  retroflex: [ʈ, ṭ]
  velar: [k]
allophones: {t̪: t, ʈ: ṭ}
