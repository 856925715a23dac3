# The English dictionaries of Montreal Forced Aligner, read by phoneme as its page "MFA IPA phone set" describes them.
base: ipa
classes:
  labial: p pʰ pʲ pʷ
  alveolar: t tʰ tʲ tʷ ʈ ʈʲ ʈʷ  # ʈ is Indian English's /t/
  velar: k kʰ kʷ c cʰ cʷ        # c is /k/ before a front vowel
voiced:
  labial: b bʲ bʷ
  alveolar: d dʲ dʷ ɖ ɖʲ ɖʷ
  velar: ɡ g ɡʷ ɟ ɟʷ
allophones: {k: c, ɡ: ɟ, t: ʈ, d: ɖ}
fricatives: t̪ d̪  # /θ/ and /ð/, where a speaker may make them as stops
others: kp ɡb     # in Nigerian loans
