# What eSpeak NG 1.52 gets wrong for a phonetician. Its phones are parted by spaces.

refused:
  th: it gives nonsense for Thai
  or: it loses the retroflex stops of Odia
  kok: it spells out the vowel signs of Konkani

# For some languages, or for all: each regular expression and its replacement, in order.
rewrites:
  - languages: cmn yue hak vi my shn  # tones are digits, and the third comes as a vowel
    rules: {'(?<=[^ ˈˌ])ɜ': ''}
  - languages: yue  # Jyutping's letters
    rules: {'\b([ptk])(?= .)': '\1ʰ', '\bb': p, '\bd': t, '\b[gɡ]': k}
  - languages: cmn hak ko
    rules: {'ts\.': ʈʂ, 's\.': ʂ, '(?<=[ptksʂɕʃ]) ?h': ʰ}
  - languages: ko  # tense stops
    rules: {'(?<=[ptkq])-': "\u0348"}
  - languages: as bn bpy gu hi kn ml mr ne pa sd si ta te ur  # t and d are dental, and c and ɟ are affricates
    rules: {'([td])(?![\u032aʃʒsz])': "\\1\u032a", c: tʃ, ɟ: dʒ}
  - languages: all  # ASCII symbols that are left over from its own alphabet
    rules: {'r\.': ɽ, '\[': "\u032a", '`': ʼ, ':': ː, '\?': ʔ, S: ʃ, Z: ʒ, N: ŋ, A: ɑ, X: χ, Φ: ɸ, ε: ɛ, '[-#^.0-9]': ''}
  - languages: all  # a long consonant that comes as two
    rules: {'(?<!\S)(\S+) \1(?!\S)': '\1ː'}
