function hot(count) {
  let x = 1;
  for (let i = 0; i < count; i++) x = (x * 31 + i) | 0;
  return x;
}

function outer() {
  let sum = 0;
  const start = process.cpuUsage();
  while (process.cpuUsage(start).user < 400000) sum += hot(1e6);
  return sum;
}

outer();
