# Single letters are enough: a longer label is read as its letters together, so kk, mb, ph and tʃ need no entry.
sequences: true
trigraphs: true
# Stress, length, tone, superscripts, tie bars and every combining mark but the dental bridge (U+032A), the retroflex
# dot and hook (U+0323, U+0322), the cedilla (U+0327) and the caron of č and ǰ.
ignore: '[''’:‿0-9¹²³\u02b0-\u02ff\u1d2c-\u1d6a\u1d9b-\u1dff\u2070-\u209f\u0300-\u030b\u030d-\u0321\u0324-\u0326\u0328\u0329\u032b-\u036f]|(?<![cj])\u030c'
classes:
  labial: p ƥ
  dental: t̪
  alveolar: t ƭ
  retroflex: ʈ ṭ t̢
  palatal: c ƈ ȶ
  velar: k ƙ
  uvular: q ʠ
voiced:
  labial: b ɓ
  dental: d̪ ɗ̪
  alveolar: d ɗ
  retroflex: ɖ ḍ d̢ ᶑ
  palatal: ɟ ʄ ȡ
  velar: g ɡ ɠ
  uvular: ɢ ʛ
releases: ʰ ʱ H asp rel burst
vowels: i y ɨ ʉ ɯ u ɪ ʏ ʊ e ø ɘ ɵ ɤ o ə ɚ ɛ œ ɜ ɝ ɞ ʌ ɔ æ ɐ a ɶ ɑ ɒ ᵻ ᵿ ɿ ʅ
semivowels: l ɫ ɭ ʎ ʟ r ɹ ɻ ʀ ʙ w ʍ j ɥ ʋ ɰ
nasals: m ɱ n ɳ ɲ ŋ ɴ ȵ
fricatives: ɸ β f v θ ð s z ʃ ʒ ʂ ʐ ɕ ʑ ç ʝ x ɣ χ ʁ ħ ʕ ʜ ʢ h ɦ ɧ ɬ ɮ
affricates: ʧ ʤ ʦ ʣ ʨ ʥ č ǰ
flaps: ɾ ɽ ɺ ⱱ ʔ ʡ
silences: ['', sil, sp, SIL, pau, '<p:>', <eps>, <sil>]
others: spn <usb> <nib> ʘ ǀ ǁ ǂ ǃ
