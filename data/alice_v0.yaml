source:
  title: ALICE V0 candidates
  about: >-
    3,540 V0 candidates from a simulation of ALICE, with 962 K0s, 146 Λ and 128 anti-Λ. Only 44 lie in
    both mass windows, so this is a thin test of the competition and a fair one of ghost rejection.
    The file has no track ids, so no daughters are claimed. Its Armenteros variables are rounded,
    which widens the peaks.
  licence: BSD-3-Clause
  credit: The ALICE collaboration, from the test data of Scikit-HEP.
  notebooks:
    cbm_competition:
      armenteros: [fV0armAlpha, fV0armPt, fV0pt, fV0eta]
      pointing: fV0CosPA > 0.99
      widths: {K0s: 0.004, Lambda: 0.002, anti-Lambda: 0.002}
  files:
    alice_v0_mc/uproot-issue187.root:
      address: https://raw.githubusercontent.com/scikit-hep/scikit-hep-testdata/f51b8fb0aa3b3609996375a745eac8084472245f/src/skhep_testdata/data/uproot-issue187.root
      sha256: 9c87f6423bad45b9799b637225f9f4b272c33a7fed450a7793de0f9fb95540eb
  derived:
    alice_v0_mc/derived_v0_flat.parquet: alice_v0
data: $HEPNB_DATA/alice_v0_mc/derived_v0_flat.parquet
label: mc_pdg
group: event
features: [fV0radius, fDistOverTotMom, fV0CosPA, fChi2V0, fDcaNeg2PrimaryVertex, fDcaPos2PrimaryVertex, fDcaV0daughters, fLeastNxedRows]
