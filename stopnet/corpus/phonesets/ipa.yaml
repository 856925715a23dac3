# Stress, length, aspiration, secondary articulation, tone and every combining mark but the dental bridge (U+032A),
# the retroflex dot and hook (U+0323, U+0322) and the cedilla (U+0327).
ignore: '[ˈˌ''ːˑ:ʰʱʲʷˠˤʼ˞˭˥-˩0-9\u0300-\u0321\u0324-\u0326\u0328\u0329\u032b-\u036f]'
classes:
  labial: p pp ph
  dental: t̪ t̪t̪ t̪h
  alveolar: t tt th
  retroflex: ʈ ʈʈ ʈh ṭ t̢
  palatal: c
  velar: k kk kh
  uvular: q
voiced:
  labial: b bb
  dental: d̪ d̪d̪
  alveolar: d dd
  retroflex: ɖ ɖɖ ḍ d̢
  palatal: ɟ
  velar: g ɡ gg ɡɡ
  uvular: ɢ
vowels: i y ɨ ʉ ɯ u ɪ ʏ ʊ e ø ɘ ɵ ɤ o ə ɚ ɛ œ ɜ ɝ ɞ ʌ ɔ æ ɐ a ɶ ɑ ɒ ᵻ aj aw ej ow ɔj əw ɑj
semivowels: l ɫ ɭ ʎ l̪ r ɹ ɻ ʀ w ʍ j ɥ ʋ ɰ
nasals: m ɱ n n̪ ɳ ɲ ŋ ɴ
fricatives: ɸ β f v θ ð s z s̪ z̪ ʃ ʒ ʂ ʐ ɕ ʑ ç ʝ x ɣ χ ʁ ħ ʕ h ɦ ɬ
affricates: tʃ dʒ ts dz t̪s̪ d̪z̪ tɕ dʑ ʈʂ tʂ ɖʐ dʐ pf ʧ ʤ ʦ ʣ
flaps: ɾ ɽ ʔ
silences: ['', sil, sp, SIL, pau, '<p:>', <eps>, <sil>]
