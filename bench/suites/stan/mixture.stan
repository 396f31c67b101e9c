data {
  int N;
  vector[N] y;
}
parameters {
  ordered[2] mu;
  vector<lower=0>[2] sigma;
  real<lower=0, upper=1> theta;
}
model {
  mu ~ normal(0, 2);
  sigma ~ normal(0, 2);
  theta ~ beta(5, 5);
  vector[N] low = (log(theta) - log(sigma[1])) - 0.5 / square(sigma[1]) * square(y - mu[1]);
  vector[N] high = (log1m(theta) - log(sigma[2])) - 0.5 / square(sigma[2]) * square(y - mu[2]);
  target += sum(low) + sum(log1p_exp(high - low));
}
