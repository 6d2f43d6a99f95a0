/* The driver for CUDA. */

static void tw_cuda_check(cudaError_t status, const char *call)
{
  if (status == cudaSuccess)
    return;
  fprintf(stderr, "tilewright: %s failed: %s\n", call, cudaGetErrorString(status));
  exit(1);
}

#define TW_CUDA(call, ...) tw_cuda_check(call(__VA_ARGS__), #call)

TW_DRIVER void tw_driver_load(const tw_gpu_module *module, tw_gpu_width width)
{
  int devices = 0;
  const cudaError_t status = cudaGetDeviceCount(&devices);
  if (status != cudaSuccess || devices == 0) {
    fprintf(stderr, "tilewright: there is no CUDA device: %s\n",
            cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status));
    exit(1);
  }
  const void *const *functions = (const void *const *)module->code;
  /* Threads that come here at once store the same values. */
  for (int k = 0; k < module->count; k++)
    __atomic_store_n(&module->kernels[k].handles[width], functions[2 * k + width], __ATOMIC_RELAXED);
}

TW_DRIVER void *tw_driver_allocate(long bytes, const char *name)
{
  void *buffer;
  const cudaError_t status = cudaMalloc(&buffer, bytes);
  if (status == cudaErrorMemoryAllocation) {
    fprintf(stderr, "tilewright: the CUDA device has too little memory for the %ld bytes of %s\n", bytes, name);
    exit(1);
  }
  tw_cuda_check(status, "cudaMalloc");
  return buffer;
}

TW_DRIVER void tw_driver_copy(const tw_gpu_transfer *transfer, int to_device)
{
  void *on_device = (char *)transfer->buffer + transfer->offset;
  void *to = to_device ? on_device : transfer->host;
  const void *from = to_device ? transfer->host : on_device;
  const cudaMemcpyKind way = to_device ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
  if (transfer->rows == 1)
    TW_CUDA(cudaMemcpy, to, from, transfer->bytes, way);
  else
    TW_CUDA(cudaMemcpy2D, to, transfer->pitch, from, transfer->pitch, transfer->bytes, transfer->rows, way);
}

TW_DRIVER void tw_driver_move(void *to, long to_offset, void *from, long from_offset, long bytes)
{
  TW_CUDA(cudaMemcpy, (char *)to + to_offset, (char *)from + from_offset, bytes, cudaMemcpyDeviceToDevice);
}

TW_DRIVER void tw_driver_launch(const tw_gpu_kernel *kernel, tw_gpu_width width, const long *blocks, int count,
                                const tw_gpu_value *arguments)
{
  const dim3 grid(blocks[0], blocks[1], blocks[2]), block(kernel->threads[0], kernel->threads[1], kernel->threads[2]);
  void *addresses[TW_GPU_ARGUMENTS];
  for (int a = 0; a < count; a++)
    addresses[a] = (void *)arguments[a].address;
  TW_CUDA(cudaLaunchKernel, __atomic_load_n(&kernel->handles[width], __ATOMIC_RELAXED), grid, block, addresses, 0, 0);
}

TW_DRIVER void tw_driver_finish(void) { tw_cuda_check(cudaDeviceSynchronize(), "a kernel"); }

TW_DRIVER void tw_driver_free(void *buffer) { TW_CUDA(cudaFree, buffer); }
