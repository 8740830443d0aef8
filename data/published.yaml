# For the scoreboard: what each paper reports, what of ours to set beside it, and our targets.
deap_neck_alpha:
  title: DEAP-3600
  published: acceptance 0.75 at 99% rejection, and 0.48 at 99.9%
  metrics: [acceptance at 99%, acceptance at 99.9%]
  also: []
  figure: roc
  targets: {gain: 2, minutes: 30, GB: 4}
ani_bayes:
  title: ANI
  published: 70 to 80% of primaries identified, in a grouping and with an array that it does not give
  metrics: [efficiency, risk]
  also: []
  figure: error_matrix
  targets: {}
rich_background:
  title: AMS-02
  published: 90% background rejection at 92% signal efficiency
  metrics: [rejection at 92% efficiency, species ratio]
  also: []
  figure: template_fit
  targets: {gain: 2, minutes: 20, GB: 6}
alice_pid:
  title: ALICE
  published: no numbers; attention is said to beat n-sigma and to match the other networks
  metrics: [F1 211, F1 321, F1 2212]
  also: ["n-sigma, tuned", Bayesian PID, XGBoost, Bayes ceiling]
  figure: momentum
  targets: {gain: 2, minutes: 45, checks: {ceiling: 0.5}}
cbm_competition:
  title: CBM
  published: accuracy 0.986; S/B changes by +16% for K0s and −2% for Λ, from 3.58 and about 8
  metrics: [accuracy, K0s S/B, Lambda S/B]
  also: [existing, closer mass]
  figure: background
  targets: {gain: 2, minutes: 15, checks: {false peak: 3}}
