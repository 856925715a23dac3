# Geminates only: single stops are often voiced or lenited between vowels.
base: ipa
classes:
  labial: [pː]
  dental: [t̪ː]
  retroflex: [ʈː]
  velar: [kː]
# The single stops, for experiments with tokens.train_on_all. They are never scored.
training_only:
  labial: [p]
  dental: [t̪]
  retroflex: [ʈ]
  velar: [k]
