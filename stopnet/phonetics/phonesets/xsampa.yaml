sequences: true
# Stress, length and every diacritic but dental. Any other underscore is a tie bar, as in t_S, and so is one that joins
# a stop to its own fricative, as in k_x.
ignore: '["%'':~=)]|(?<=[@3])`|_\?\\|_[-"+/0<=>\\^}`~AacFHhjkLlMmNnOoqRrtwe]|(?<![tdh>])_d|(?<![ptkbdgq])_[xXTB]|(?<!b)_v|(?<!g)_G|_(?!d)'
classes:
  labial: p
  dental: t_d
  alveolar: t
  retroflex: t`
  palatal: c
  velar: k
  uvular: q
voiced:
  labial: b
  dental: d_d
  alveolar: d
  retroflex: d`
  palatal: J\
  velar: g
  uvular: G\
releases: _h asp rel burst
vowels: 'i y 1 } M u I Y U e 2 @\ 8 7 o @ E 9 3 3\ V O { 6 a & A Q I\ U\'
semivowels: l 5 l` L L\ r r\ r\` R\ B\ w W j H P v\ M\
nasals: m F n n` J N N\
fricatives: p\ B f v T D s z S Z s` z` s\ z\ C j\ x x\ G X R X\ ?\ h h\ K K\
flaps: '4 r` l\ ?'
silences: ['', sil, sp, '<p:>', <p>, '#', _]
others: spn <usb> <nib>
