source:
  title: Measured ALICE tracks
  about: >-
    Tracks from proton-proton collisions at 7 TeV, recorded in 2010, with their energy loss in the
    inner tracker (ITS) and the TPC. The species are tagged by the decay that a track came from, or by
    the TOF, so the labels are not pure and each class has its own momentum spectrum. We use the first
    30,000 tracks of each, and leave out the cluster counts, which reveal how a track was tagged.
  licence: GPL-3.0
  credit: The ALICE collaboration and F. Grosa, from the test data of hipe4ml.
  notebooks:
    alice_pid:
      momentum: p
      focus: [kaon]
      masks: {ITS: [dEdxITS], TPC: [dEdxTPC]}
  files:
    alice_pid_7tev/pi_fromV0_data_filtered.parquet.gzip:
      address: https://raw.githubusercontent.com/hipe4ml/hipe4ml_tests/2f501f523cef4cbabe3dc67d9ac60e81f5c0ae6c/PID7TeV/pi_fromV0_data_filtered.parquet.gzip
      sha256: ad202d4418a15c8cbca1e424ad94dd2e73a2f3f5f64c894b52ca6c73b1ac2f15
    alice_pid_7tev/kaons_fromkinks_data_filtered.parquet.gzip:
      address: https://raw.githubusercontent.com/hipe4ml/hipe4ml_tests/2f501f523cef4cbabe3dc67d9ac60e81f5c0ae6c/PID7TeV/kaons_fromkinks_data_filtered.parquet.gzip
      sha256: 49178496662911cf88e92f63e9cdaabdc0f2c46507e4640a12c6b545c09605e5
    alice_pid_7tev/protons_fromL_data_filtered.parquet.gzip:
      address: https://raw.githubusercontent.com/hipe4ml/hipe4ml_tests/2f501f523cef4cbabe3dc67d9ac60e81f5c0ae6c/PID7TeV/protons_fromL_data_filtered.parquet.gzip
      sha256: acbeea88a15a4cb2e29710a778134cb5a1e43c8a2d1e5d5402efd2f3f4d8ec83
    alice_pid_7tev/electrons_fromconversions_data_filtered.parquet.gzip:
      address: https://raw.githubusercontent.com/hipe4ml/hipe4ml_tests/2f501f523cef4cbabe3dc67d9ac60e81f5c0ae6c/PID7TeV/electrons_fromconversions_data_filtered.parquet.gzip
      sha256: e004e82abe246b907b268831f589bdb0903608e79e135cba15114c001ed8e1ca
    alice_pid_7tev/deuterons_fromTOFTPC_data_filtered.parquet.gzip:
      address: https://raw.githubusercontent.com/hipe4ml/hipe4ml_tests/2f501f523cef4cbabe3dc67d9ac60e81f5c0ae6c/PID7TeV/deuterons_fromTOFTPC_data_filtered.parquet.gzip
      sha256: 213de9fbdd6eae9d6f73f581e250c489df937cae8b8fbc9f49df46957c0d6c2b
data:
  pion: $HEPNB_DATA/alice_pid_7tev/pi_fromV0_data_filtered.parquet.gzip
  kaon: $HEPNB_DATA/alice_pid_7tev/kaons_fromkinks_data_filtered.parquet.gzip
  proton: $HEPNB_DATA/alice_pid_7tev/protons_fromL_data_filtered.parquet.gzip
  electron: $HEPNB_DATA/alice_pid_7tev/electrons_fromconversions_data_filtered.parquet.gzip
  deuteron: $HEPNB_DATA/alice_pid_7tev/deuterons_fromTOFTPC_data_filtered.parquet.gzip
features: [p, pT, eta, dEdxITS, dEdxTPC]
selection: index % 200000 < 30000
test: 0.2
