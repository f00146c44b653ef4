/*
 * Scalar quantization, for approximate search. A code holds a row's place in a frame as
 * bytes, or as float32 where bytes are too coarse. Unlike a screen's scores, what comes of codes
 * reaches results, so every instruction set gives the same bits.
 */
#ifndef KM_KERNEL_CODES_H
#define KM_KERNEL_CODES_H

#include "base/memory.h"
#include "kernel/distance.h"
#include "kernel/isa.h"

enum {
    KM_CODE_LANES = 16, /* centers in a block of a panel; vectors are padded to this many floats */
    KM_CODE_ROWS = 8,   /* codes that are scored at once */
    KM_CODE_SLACK = 64, /* bytes after a code that may be read */
    KM_ROW_LEVELS = 127,
    KM_CENTER_LEVELS = 64, /* without VNNI, two products with a row's bytes must fit in 16 bits */
};

/* Values are held within the first, and steps above the second, so that squares fit float32. */
#define KM_CODE_LIMIT 0x1p50
#define KM_CODE_FLOOR 0x1p-50F

typedef struct {
    float step;       /* the value of a byte's unit; 0 for floats */
    float square;     /* the squared length of what the bytes stand for; 0 for floats */
    uint32_t words[]; /* a float each, or four bytes, stored plus 128 */
} km_code;

typedef struct km_code_kernels km_code_kernels;

typedef struct {
    const km_code_kernels *kernels;
    bool dots; /* km_isa_has_dot */
    size_t dim;
    bool floats;
    size_t width;       /* floats in a vector, which is zero beyond dim */
    size_t words, size; /* of a code: its words, and all its bytes */

    /* The frame: feature j lies at (value - origin[j]) × stretch[j]. Zero up to the width. */
    double *origin, *stretch;
    double *shrink; /* 1 / stretch, or 0 for a feature that drops out */
} km_coding;

/*
 * A panel is a run of blocks. A block has KM_CODE_LANES words for each word of a code, one from
 * each center, with signed bytes; and then as many of each of these.
 */
enum {
    KM_BLOCK_START,  /* of the sum of products: it cancels the rows' added 128 */
    KM_BLOCK_STEP,   /* times -2 */
    KM_BLOCK_SQUARE, /* infinite for a place with no center */
    KM_BLOCK_EXTRAS
};

struct km_code_kernels {
    /* The row's place in the frame. */
    void (*to_frame)(const km_coding *coding, const km_rows *rows, size_t row, float *vector);

    /* Rounds to a step at which the largest value has that many levels. */
    void (*encode)(const km_coding *coding, const float *vector, float levels, km_code *code);

    /*
     * Adds each code's weight times its offset from `origin` to `sums`, one after another, and
     * times its squares to `squares` unless that is NULL. KM_CODE_ROWS more pointers must follow,
     * to codes that are fetched meanwhile.
     */
    void (*add)(const km_coding *coding, const km_code *const *codes, const float *weights,
                size_t count, const float *origin, float *sums, float *squares);

    /*
     * The squared distances from each of the first KM_CODE_ROWS codes in turn to all places of a
     * panel. As many more are fetched meanwhile.
     */
    void (*score)(const km_coding *coding, const km_code *const codes[2 * KM_CODE_ROWS],
                  const uint32_t *panel, size_t blocks, float *scores);

    /* For each of those codes, the first place of its least score. */
    void (*least)(const float *scores, size_t blocks, uint32_t places[KM_CODE_ROWS]);
};

KM_ISA_DECLARE(km_code_kernels, km_code_kernels);

static inline size_t km_code_size(size_t dim, bool floats)
{
    return sizeof(km_code) + (floats ? dim : (dim + 3) / 4) * sizeof(uint32_t);
}

/* Whether a code from a file is within the limits, so that its scores will be finite. */
bool km_code_is_sound(const km_code *code, size_t dim, bool floats);

/* Copies the frame. */
km_coding km_coding_make(size_t dim, bool floats, const double *origin, const double *stretch);

/* In a frame that suits these points and their shared precisions. */
km_coding km_coding_around(const km_space *points, bool floats);
void km_coding_release(km_coding *coding);

/* Codes one row. `vector` is scratch. */
static inline void km_code_row(const km_coding *coding, const km_rows *rows, size_t row,
                               float levels, float *vector, km_code *code)
{
    coding->kernels->to_frame(coding, rows, row, vector);
    coding->kernels->encode(coding, vector, levels, code);
}

/* About the squared distance in the frame from a code to the row that it was made from. */
double km_code_rounding(const km_coding *coding, const km_code *code);

static inline void km_prefetch_all(const void *start, size_t size)
{
    for (size_t at = 0; at < size; at += KM_CACHE_LINE)
        __builtin_prefetch((const char *)start + at);
    __builtin_prefetch((const char *)start + size - 1);
}

static inline size_t km_panel_blocks(size_t centers)
{
    return (centers + KM_CODE_LANES - 1) / KM_CODE_LANES;
}

static inline size_t km_block_words(const km_coding *coding)
{
    return (coding->words + KM_BLOCK_EXTRAS) * KM_CODE_LANES;
}

/*
 * Scores the first KM_CODE_ROWS of `count` codes, or all if there are fewer, and returns how many.
 * It prefetches those that follow.
 */
size_t km_codes_score(const km_coding *coding, const km_code *const *codes, size_t count,
                      const uint32_t *panel, size_t blocks, float *scores);

/* Puts a code of KM_CENTER_LEVELS in its place. NULL leaves the place with no center. */
void km_panel_put(const km_coding *coding, uint32_t *panel, size_t place, const km_code *code);

/* Leaves no center in the rest of the block where `count` places end. */
void km_panel_end(const km_coding *coding, uint32_t *panel, size_t count);

void km_panel_fill(const km_coding *coding, const double *centers, size_t count, uint32_t *panel);

#endif
