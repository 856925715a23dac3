# The four places of South Asian stops: plain, aspirated, voiced and breathy. Long ones are left out.
base: ipa
classes:
  labial: [p, pʰ, b, bʱ]
  dental: [t̪, t̪ʰ, d̪, d̪ʱ]
  retroflex: [ʈ, ʈʰ, ɖ, ɖʱ]
  velar: [k, kʰ, ɡ, g, ɡʱ]
