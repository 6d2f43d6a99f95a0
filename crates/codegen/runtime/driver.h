/* What OpenCL or CUDA does for the generated code. A call that fails ends the program with one message. */

typedef struct {
  const char *name;
  int threads[3];     /* of a block, along x, y and z */
  const void *handle; /* what tw_driver_load found */
} tw_gpu_kernel;

/* The kernels of one region. */
typedef struct {
  const void *code; /* OpenCL's source text, or CUDA's table of functions */
  tw_gpu_kernel *kernels;
  int count, needs_double;
} tw_gpu_module;

/* The most arguments of a kernel. */
#define TW_GPU_ARGUMENTS 128

TW_DRIVER void tw_driver_load(const tw_gpu_module *module);
TW_DRIVER void *tw_driver_allocate(long bytes, const char *name);
TW_DRIVER void tw_driver_copy(void *buffer, long offset, void *host, long bytes, int to_device);
/* Each argument is the address of a buffer or of a long. */
TW_DRIVER void tw_driver_launch(const tw_gpu_kernel *kernel, const long *blocks, int count, void **arguments);
TW_DRIVER void tw_driver_finish(void);
TW_DRIVER void tw_driver_free(void *buffer);
