/* What OpenCL or CUDA does for the generated code. A call that fails ends the program with one message. */

/* Each kernel exists twice: with `int` for its indices, which a GPU computes in one instruction, and with `long`. */
typedef enum { TW_NARROW, TW_WIDE } tw_gpu_width;

typedef struct {
  const char *name;
  int threads[3];         /* of a block, along x, y and z */
  long narrow_limit;      /* No index overflows an `int` if all sizes and counters are less than this in magnitude. */
  int leaves_partials;    /* whether each block stores a partial result of a reduction */
  const void *handles[2]; /* what tw_driver_load found, for each width */
} tw_gpu_kernel;

/* The kernels of one region. */
typedef struct {
  const void *code; /* OpenCL's source text, or CUDA's table of functions */
  tw_gpu_kernel *kernels;
  int count, needs_double;
} tw_gpu_module;

/* An argument of a kernel. */
typedef struct {
  const void *address;
  long bytes;
} tw_gpu_value;

/* The most arguments of a kernel. */
#define TW_GPU_ARGUMENTS 128

/* Rows of equal length, which lie `pitch` bytes apart both on the host and in the device's buffer. */
typedef struct {
  void *buffer;
  long offset;
  void *host;
  long bytes, rows, pitch;
} tw_gpu_transfer;

TW_DRIVER void tw_driver_load(const tw_gpu_module *module, tw_gpu_width width);
TW_DRIVER void *tw_driver_allocate(long bytes, const char *name);
TW_DRIVER void tw_driver_copy(const tw_gpu_transfer *transfer, int to_device);
/* From one buffer to another. */
TW_DRIVER void tw_driver_move(void *to, long to_offset, void *from, long from_offset, long bytes);
TW_DRIVER void tw_driver_launch(const tw_gpu_kernel *kernel, tw_gpu_width width, const long *blocks, int count,
                                const tw_gpu_value *arguments);
TW_DRIVER void tw_driver_finish(void);
TW_DRIVER void tw_driver_free(void *buffer);
