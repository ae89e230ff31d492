// The program that benchmarks/perf_lab.py compares. ROUNDS, from rounds.h, is the work that `hash` does.
#include <benchmark/benchmark.h>

#include <cstdint>
#include <numeric>
#include <vector>

#include "rounds.h"

static void hash(benchmark::State& state) {
  uint64_t value = 1;
  for (auto _ : state) {
    for (int round = 0; round < ROUNDS; ++round) {
      value = (value ^ (value >> 29)) * 0xbf58476d1ce4e5b9;
      benchmark::DoNotOptimize(value);
    }
  }
}
BENCHMARK(hash);

static void sum(benchmark::State& state) {
  std::vector<uint32_t> values(state.range(0), 3);
  for (auto _ : state) {
    benchmark::DoNotOptimize(values.data());
    benchmark::DoNotOptimize(std::accumulate(values.begin(), values.end(), uint64_t{0}));
  }
}
BENCHMARK(sum)->Arg(1024)->Arg(16384);

BENCHMARK_MAIN();
