data {
  int N;
  vector[N] mom_iq, kid_score;
}
transformed data {
  matrix[N, 1] x = to_matrix(mom_iq);
}
parameters {
  vector[2] beta;
  real<lower=0> sigma;
}
model {
  sigma ~ cauchy(0, 2.5);
  kid_score ~ normal_id_glm(x, beta[1], beta[2:2], sigma);
}
