data {
  int N;
  vector[N] y, sigma;
}
parameters {
  real mu;
  real<lower=0> tau;
  vector[N] eta;
}
transformed parameters {
  vector[N] theta = mu + tau * eta;
}
model {
  mu ~ normal(0, 5);
  tau ~ cauchy(0, 5);
  eta ~ std_normal();
  y ~ normal(theta, sigma);
}
