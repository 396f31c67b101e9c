data {
  int N;
  array[N] int density, surv;
}
parameters {
  real a;
  real<lower=0> s;
  vector[N] logits;
}
model {
  a ~ normal(0, 1.5);
  s ~ exponential(1);
  logits ~ normal(a, s);
  surv ~ binomial_logit(density, logits);
}
