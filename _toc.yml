format: jb-book
root: book/intro
parts:
  - caption: First steps
    chapters:
      - file: notebooks/guides/primer
      - file: notebooks/guides/which_method
  - caption: Neck alphas in DEAP-3600
    chapters:
      - file: notebooks/detectors/deap
      - file: notebooks/deap_neck_alpha
  - caption: Cosmic rays with ANI
    chapters:
      - file: notebooks/detectors/showers
      - file: notebooks/ani_bayes
      - file: notebooks/ani_structure
  - caption: Deuterons in AMS-02
    chapters:
      - file: notebooks/detectors/rich
      - file: notebooks/rich_background
  - caption: Missing detectors in ALICE
    chapters:
      - file: notebooks/detectors/alice
      - file: notebooks/alice_pid
  - caption: K0s and Λ in CBM
    chapters:
      - file: notebooks/detectors/cbm
      - file: notebooks/cbm_competition
  - caption: On public data
    chapters:
      - glob: public/*
  - caption: Manual
    chapters:
      - file: book/your_data
      - file: book/review
      - file: book/calibration
      - file: book/outputs
      - file: book/scoring
      - file: book/scan
      - file: book/estimators
      - file: book/reference
      - file: book/limits
      - file: book/building
      - file: book/contributing
  - caption: Appendix
    chapters:
      - file: book/scoreboard
      - file: book/performance
      - file: book/paper_map
      - file: book/glossary
      - file: book/bibliography
