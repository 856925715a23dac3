ignore: '["%'':~=]|_[^d]|(?<=[@3])`'  # stress, length, and every diacritic but dental
classes:
  labial: p pp
  dental: t_d
  alveolar: t tt
  retroflex: t`
  palatal: c
  velar: k kk
  uvular: q
voiced:
  labial: b bb
  dental: d_d
  alveolar: d dd
  retroflex: d`
  palatal: J\
  velar: g gg
  uvular: G\
vowels: 'i y 1 } M u I Y U e 2 @\ 8 7 o @ E 9 3 3\ V O { 6 a & A Q I\ U\'
semivowels: l 5 l` L r r\ r\` R\ w W j H P v\ M\
nasals: m F n n_d n` J N N\
fricatives: p\ B f v T D s z S Z s` z` s\ z\ C j\ x G X R X\ ?\ h h\ K
affricates: tS dZ ts dz ts\ dz\ t`s` d`z` pf t_S d_Z t_s
flaps: '4 r` ?'
silences: ['', sil, sp, '<p:>', <p>, '#', _]
