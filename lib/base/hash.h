/* Checksums, and the seeded hashing that stands in for a random number generator. */
#ifndef KM_BASE_HASH_H
#define KM_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

/* XXH3, 64 bits. */
uint64_t km_checksum(const void *bytes, size_t size);

/* A bijection in which every input bit reaches every output bit (the SplitMix64 finaliser). */
#define KM_MIX(bits)                                         \
    ((bits) = ((bits) ^ (bits) >> 30) * 0xbf58476d1ce4e5b9U, \
     (bits) = ((bits) ^ (bits) >> 27) * 0x94d049bb133111ebU, (bits) ^ (bits) >> 31)

static inline uint64_t km_mix(uint64_t bits)
{
    return KM_MIX(bits);
}

/* A seed for one `purpose`, unrelated to the seed of any other. */
static inline uint64_t km_salt(uint64_t seed, uint64_t purpose)
{
    return km_mix(km_mix(seed) + (purpose + 1) * 0x9e3779b97f4a7c15U);
}

/* The draw of `hash` under `salt`: uniform, above 0 and below 1. */
static inline double km_draw(uint64_t hash, uint64_t salt)
{
    return ((double)(int64_t)(km_mix(hash ^ salt) >> 12) + 0.5) * 0x1p-52;
}

#endif
