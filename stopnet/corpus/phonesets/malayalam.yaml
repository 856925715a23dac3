# Geminates only: single stops are often voiced or lenited between vowels.
base: ipa
classes:
  labial: [pː]
  dental: [t̪ː]
  retroflex: [ʈː]
  velar: [kː]
