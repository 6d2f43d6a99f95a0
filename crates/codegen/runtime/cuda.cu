/* The driver for CUDA. */

static void tw_cuda_check(cudaError_t status, const char *call)
{
  if (status == cudaSuccess)
    return;
  fprintf(stderr, "tilewright: %s failed: %s\n", call, cudaGetErrorString(status));
  exit(1);
}

#define TW_CUDA(call, ...) tw_cuda_check(call(__VA_ARGS__), #call)

TW_DRIVER void tw_driver_load(const tw_gpu_module *module)
{
  int devices = 0;
  const cudaError_t status = cudaGetDeviceCount(&devices);
  if (status != cudaSuccess || devices == 0) {
    fprintf(stderr, "tilewright: there is no CUDA device: %s\n",
            cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status));
    exit(1);
  }
  /* Threads that come here at once store the same values. */
  for (int k = 0; k < module->count; k++)
    __atomic_store_n(&module->kernels[k].handle, ((const void *const *)module->code)[k], __ATOMIC_RELAXED);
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

TW_DRIVER void tw_driver_copy(void *buffer, long offset, void *host, long bytes, int to_device)
{
  if (to_device)
    TW_CUDA(cudaMemcpy, (char *)buffer + offset, host, bytes, cudaMemcpyHostToDevice);
  else
    TW_CUDA(cudaMemcpy, host, (char *)buffer + offset, bytes, cudaMemcpyDeviceToHost);
}

TW_DRIVER void tw_driver_launch(const tw_gpu_kernel *kernel, const long *blocks, int, void **arguments)
{
  const dim3 grid(blocks[0], blocks[1], blocks[2]), block(kernel->threads[0], kernel->threads[1], kernel->threads[2]);
  TW_CUDA(cudaLaunchKernel, __atomic_load_n(&kernel->handle, __ATOMIC_RELAXED), grid, block, arguments, 0, 0);
}

TW_DRIVER void tw_driver_finish(void) { tw_cuda_check(cudaDeviceSynchronize(), "a kernel"); }

TW_DRIVER void tw_driver_free(void *buffer) { TW_CUDA(cudaFree, buffer); }
