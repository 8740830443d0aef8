source:
  title: KASCADE air showers
  about: >-
    2,940 showers measured by the KASCADE array, without labels: core position in m, zenith and
    azimuth in degrees, electron and muon size, and age. How they were selected is not documented,
    so they serve to look at structure and give no composition. The reconstructed energy is left out.
  licence: CC BY 4.0
  credit: V. Tokareva and the KASCADE Cosmic-ray Data Centre (KCDC) at KIT.
  notebooks:
    ani_structure: {}
  files:
    kascade/dataset1.csv:
      address: https://raw.githubusercontent.com/CantaTronic/KCDC_web_app_tutorial/d32a01a240b6611b1879cc177fef16b2429f7602/data/dataset1.csv
      sha256: c40a2ecad0d6eff0912f4a49ef964b4aa35c9f0b9afad719266a04f6e69dfa40
data: $HEPNB_DATA/kascade/dataset1.csv
features: [lgNe, lgNmu, Age, Ze, X, Y, Az]
