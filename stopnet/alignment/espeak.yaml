# What eSpeak NG 1.52 gets wrong for a phonetician. Its phones are parted by spaces.

refused:
  th: it gives nonsense for Thai
  my: it gives nonsense for Burmese
  or: it loses the retroflex stops of Odia
  kok: it spells out the vowel signs of Konkani
  fo: its package lacks the rules for Faroese
  kaa: its package lacks the rules for Karakalpak
  xex: its package lacks the rules for this language

# For some languages, or for all: each regular expression and its replacement, in order.
# These change a word's spelling, before it is put in lower case and eSpeak NG reads it.
respellings:
  - languages: az tr  # the capital of i has a dot, and I is the capital of ı
    rules: {I: ı}
  - languages: all
    rules: {İ: i, '[‘’]': "'"}
  - languages: ml  # റ്റ would lose its inherent vowel, and the stop of ന്റ would come as the dental of ന്ദ.
    # At the start of a word, ട്ട would come just as റ്റ does, so it is spelled as an aspirate and mended below
    rules: {'റ്റ(?![\u0d3e-\u0d4d\u0d57])': റ്റ്അ, '(ന്|ൻ്?)റ': ന്ട, '^ട്ട': ട്ഠ}

# These change the phones that it gives.
rewrites:
  - languages: cmn yue hak vi shn  # tones are digits, and the third comes as a vowel
    rules: {'(?<=[^ ˈˌ])ɜ': ''}
  - languages: yue  # Jyutping's letters
    rules: {'n[gɡ]': ŋ, '\b([ptk])(?= (w )?[ˈˌaeiouy])': '\1ʰ', '\bb': p, '\bd': t, '\b[gɡ]': k, '\bc': tsʰ, '\bz': ts}
  - languages: vi  # t is dental, and th comes as a plain t. The final k of the south comes as kh
    rules: {'\bt(?![\u032aʃ])': tʰ, kh: k}
  - languages: ko  # the lenis series is written as voiceless in every position, and no stop is uvular
    rules: {dʑ: tɕ, b: p, d: t, '[qɡ]': k}
  - languages: cmn hak ko
    rules: {'ts\.': ʈʂ, 's\.': ʂ, '(?<=[ptksʂɕʃ]) ?h': ʰ}
  - languages: ko  # a hyphen marks a tense stop, but none ends a syllable. A stop before a nasal is a nasal
    rules: {'-(?=$| [ptksmn])': '', '(?<=[ptk])-': "\u0348", 'p(?= [mn])': m, 't(?= [mn])': n, 'k(?= [mn])': ŋ}
  - languages: ar  # the emphatics ط and ص come as dentals
    rules: {'(?<=[ts])\u032a': ˤ}
  - languages: mr  # the nasal that a dot stands for before a stop may come as a nasal vowel alone
    rules:
      '(\u0303ː?) (?=[pb])': '\1 m '
      '(\u0303ː?) (?=[tdcɟ])': '\1 n '
      '(\u0303ː?) (?=[ʈɖ])': '\1 ɳ '
      '(\u0303ː?) (?=[kɡ])': '\1 ŋ '
  - languages: as bn bpy gu hi kn ml mr ne pa sd si ta te ur  # t and d are dental, and c and ɟ are affricates
    rules: {'([td])(?![\u032aʃʒsz])': "\\1\u032a", c: tʃ, ɟ: dʒ}
  - languages: ml  # the alveolars റ്റ and ന്റ. The retroflex ട്ട comes with no space inside it
    rules: {'^ʈ ʈʰ': ʈʈ, '\bʈ ʈ\b': tː, '\bn [ʈɖ]\b': n d}
  - languages: all  # ASCII symbols that are left over from its own alphabet
    rules: {'r\.': ɽ, '\[': "\u032a", '`': ʼ, ':': ː, '\?': ʔ, S: ʃ, Z: ʒ, N: ŋ, A: ɑ, X: χ, Φ: ɸ, ε: ɛ, '[-#^.0-9]': ''}
  - languages: all  # a long consonant that comes as two
    rules: {'(?<!\S)(\S+) \1(?!\S)': '\1ː'}
