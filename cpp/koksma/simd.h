// Arithmetic on groups of vector registers, for whichever instruction set is being compiled.
#pragma once

#include <Eigen/Core>
#include <array>
#include <cstdint>
#include <utility>

/// Put on a hot function, so that its tiles stay in registers.
#ifndef KOKSMA_HOT
#define KOKSMA_HOT __attribute__((flatten))
#endif

namespace koksma {

namespace packet = Eigen::internal;
using Pack = packet::packet_traits<double>::type;
inline constexpr int kLanes = sizeof(Pack) / sizeof(double);

/// Calls body(0), ..., body(N - 1) as straight-line code.
template <int N, class Body>
inline void unrolled(Body body) {
  [&]<int... I>(std::integer_sequence<int, I...>) {
    (body(std::integral_constant<int, I>{}), ...);
  }(std::make_integer_sequence<int, N>{});
}

/// a * b + c, rounded once where the instruction set allows.
inline double multiply_add(double a, double b, double c) { return packet::pmadd(a, b, c); }

/// N registers used as one long vector. Each operation is issued for all of them in turn, which
/// hides the latency of a long chain such as a polynomial.
template <int N>
struct Packs {
  Pack pack[N];

  Packs() = default;
  // Left to itself, GCC copies in 16-byte pieces, which stalls the next load of a register.
  Packs(const Packs& other) { *this = other; }
  Packs& operator=(const Packs& other) {
    unrolled<N>([&](int i) { pack[i] = other.pack[i]; });
    return *this;
  }
  Packs(double value) {
    unrolled<N>([&](int i) { pack[i] = packet::pset1<Pack>(value); });
  }

  template <class Make>
  static Packs generate(Make make) {
    Packs result;
    unrolled<N>([&](int i) { result.pack[i] = make(i); });
    return result;
  }
  static Packs load(const double* from) {
    return generate([&](int i) { return packet::ploadu<Pack>(from + i * kLanes); });
  }
  /// Entry i is make(i).
  template <class Make>
  static Packs gather(Make make) {
    return generate([&](int i) {
      return [&]<int... L>(std::integer_sequence<int, L...>) {
        return Pack{make(i * kLanes + L)...};
      }(std::make_integer_sequence<int, kLanes>{});
    });
  }
  double operator[](int i) const { return pack[i / kLanes][i % kLanes]; }
  void store(double* to) const {
    unrolled<N>([&](int i) { packet::pstoreu(to + i * kLanes, pack[i]); });
  }

  friend Packs operator+(const Packs& a, const Packs& b) {
    return generate([&](int i) { return packet::padd(a.pack[i], b.pack[i]); });
  }
  friend Packs operator-(const Packs& a, const Packs& b) {
    return generate([&](int i) { return packet::psub(a.pack[i], b.pack[i]); });
  }
  friend Packs operator*(const Packs& a, const Packs& b) {
    return generate([&](int i) { return packet::pmul(a.pack[i], b.pack[i]); });
  }
  friend Packs operator/(const Packs& a, const Packs& b) {
    return generate([&](int i) { return packet::pdiv(a.pack[i], b.pack[i]); });
  }
  /// a * b + c
  friend Packs multiply_add(const Packs& a, const Packs& b, const Packs& c) {
    return generate([&](int i) { return packet::pmadd(a.pack[i], b.pack[i], c.pack[i]); });
  }
  /// c - a * b
  friend Packs multiply_subtract(const Packs& a, const Packs& b, const Packs& c) {
    return generate([&](int i) { return packet::pnmadd(a.pack[i], b.pack[i], c.pack[i]); });
  }
  friend Packs min(const Packs& a, const Packs& b) {
    return generate([&](int i) { return packet::pmin(a.pack[i], b.pack[i]); });
  }
  friend Packs abs(const Packs& a) {
    return generate([&](int i) { return packet::pabs(a.pack[i]); });
  }
  /// -1, 0 or 1
  friend Packs sign(const Packs& a) {
    const Pack zero = packet::pset1<Pack>(0), one = packet::pset1<Pack>(1);
    return generate([&](int i) {
      return packet::psub(packet::pand(packet::pcmp_lt(zero, a.pack[i]), one),
                          packet::pand(packet::pcmp_lt(a.pack[i], zero), one));
    });
  }
  friend Packs sqrt(const Packs& a) {
    return generate([&](int i) { return packet::psqrt(a.pack[i]); });
  }
  friend Packs<1> part(const Packs& a, int i) {
    return Packs<1>::generate([&](int) { return a.pack[i]; });
  }
  friend double sum(const Packs& a) {
    Pack total = a.pack[0];
    unrolled<N - 1>([&](int i) { total = packet::padd(total, a.pack[i + 1]); });
    return packet::predux(total);
  }
};

/// The argument at which `half_power` reaches exactly zero.
inline constexpr double kLargestExponent = 1023;

/// 2^-t to about one ulp, and exactly 1 at t = 0. Requires -1 <= t <= kLargestExponent.
template <int N>
inline Packs<N> half_power(const Packs<N>& t) {
  // Chebyshev fit of (2^f - 1) / f on [-1/2, 1/2], highest power first. Its error is 2e-17.
  static constexpr std::array kCoefficients{
      0x1.e9d3fe3952179p-32, 0x1.e6063f7217bc6p-28, 0x1.b524fae627834p-24, 0x1.62bfd47773353p-20,
      0x1.ffcbfc670dcd4p-17, 0x1.430913096fd9fp-13, 0x1.5d87fe78a5276p-10, 0x1.3b2ab6fba1ddap-7,
      0x1.c6b08d704a0c2p-5,  0x1.ebfbdff82c598p-3,  0x1.62e42fefa39efp-1};
  // Subtracting from this rounds t and leaves the biased exponent in the lowest bits.
  constexpr double kRounder = 0x1.8p52 + 1023;
  using Bits = std::uint64_t __attribute__((vector_size(sizeof(Pack))));

  const Packs<N> rounded = kRounder - t;
  const Packs<N> fraction = (kRounder - rounded) - t;
  Packs<N> power = kCoefficients[0];
  const auto add_term = [&](int i) { power = multiply_add(power, fraction, kCoefficients[i + 1]); };
  if constexpr (N <= 4) {
    unrolled<10>(add_term);
  } else {
    // Unrolled, GCC would give registers to the coefficients and put the powers on the stack.
#pragma GCC unroll 1
    for (int i = 0; i < 10; ++i) add_term(i);
  }
  power = multiply_add(power, fraction, 1.0);
  return power * Packs<N>::generate([&](int i) { return (Pack)((Bits)rounded.pack[i] << 52); });
}

}  // namespace koksma
