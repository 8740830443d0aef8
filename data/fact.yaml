source:
  title: FACT gamma rays
  about: >-
    1,000 gamma-ray and 1,000 proton showers, simulated for the FACT Cherenkov telescope. Of the 263
    columns, those that hold truth or bookkeeping are set aside as spectators. The pedestal columns
    describe pixels outside the shower and should say nothing about it, yet they separate the two
    files, probably because those were produced differently. Watch whether the selectors pick them:
    a real analysis would add them to the spectators.
  licence: MIT
  credit: The FACT collaboration, from the examples of its aict-tools.
  notebooks:
    rich_background:
      feature_classes:
        pedestal: ["*pedestal*", "ped_*"]
        fluctuation: ["fluct_*"]
        shower pixels: ["*_shower_*", size, "num_pixel_in_shower", num_islands]
        shape: [width, length, "concentration_*", "leakage*", "m3_*", "m4_*", "skewness_*", "kurtosis_*"]
        timing: ["slope_*", "time_gradient_*", "timespread*"]
      physics_set: [size, width, length, concentration_cog, concentration_core, leakage1, num_islands, skewness_long, timespread]
  files:
    fact_mc/gamma.hdf5:
      address: https://raw.githubusercontent.com/fact-project/aict-tools/ee091fc933110ff008e32df02ee12a97e412e8b3/examples/gamma.hdf5
      sha256: 2697a205a05ab4c3a6d1540f2f6001c06be216a59bdb65f439eac2506e2ac242
    fact_mc/proton.hdf5:
      address: https://raw.githubusercontent.com/fact-project/aict-tools/ee091fc933110ff008e32df02ee12a97e412e8b3/examples/proton.hdf5
      sha256: ca2261b7fa4f6035bb1634c8bdc9cd92a4d26085fe078a94f235a7f30e10a7de
data:
  signal: $HEPNB_DATA/fact_mc/gamma.hdf5
  background: $HEPNB_DATA/fact_mc/proton.hdf5
tree: events
spectators: ["ceres_*", "corsika_*", "mc_*", "source_*", "pointing_*", "aux_*", index, event_num, run_id, runtype, roi, trigger_type, incident_angle]
