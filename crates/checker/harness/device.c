/* A GPU, simulated. Blocks run one after another, and so do the threads of a block from one barrier to the next. */

enum { TW_CHECK_MOST_THREADS = 1024, TW_CHECK_STACK = 1 << 17, TW_CHECK_MOST_SHARED = 256 };

static ucontext_t tw_check_scheduler, tw_check_contexts[TW_CHECK_MOST_THREADS];
static int tw_check_current_thread, tw_check_finished_threads;
static const tw_check_kernel *tw_check_launched;
static void *tw_check_arguments[TW_GPU_ARGUMENTS];
static void *tw_check_shared_arrays[TW_CHECK_MOST_SHARED];

/* The first thread of a block that comes to a declaration allocates it for all. */
static void *tw_check_shared(int number, unsigned long bytes)
{
  if (!tw_check_shared_arrays[number])
    tw_check_shared_arrays[number] = malloc(bytes);
  return tw_check_shared_arrays[number];
}

static void tw_check_barrier(void) { swapcontext(&tw_check_contexts[tw_check_current_thread], &tw_check_scheduler); }

static void tw_check_run_thread(void)
{
  tw_check_launched->start(tw_check_arguments);
  tw_check_finished_threads++;
}

static void tw_check_run_block(const int *shape)
{
  static char *stacks;
  const int threads = shape[0] * shape[1] * shape[2];
  if (!stacks)
    stacks = tw_check_map((long)TW_CHECK_MOST_THREADS * TW_CHECK_STACK, MAP_PRIVATE);
  for (int thread = 0; tw_check_launched->has_barriers && thread < threads; thread++) {
    ucontext_t *context = &tw_check_contexts[thread];
    getcontext(context);
    context->uc_stack = (stack_t){.ss_sp = stacks + (long)thread * TW_CHECK_STACK, .ss_size = TW_CHECK_STACK};
    context->uc_link = &tw_check_scheduler;
    makecontext(context, tw_check_run_thread, 0);
  }
  for (tw_check_finished_threads = 0; !tw_check_finished_threads;) {
    tw_check_open("threads of a block");
    for (int thread = 0; thread < threads; thread++) {
      tw_check_next();
      tw_check_current_thread = thread;
      tw_check_thread[0] = thread % shape[0];
      tw_check_thread[1] = thread / shape[0] % shape[1];
      tw_check_thread[2] = thread / shape[0] / shape[1];
      if (tw_check_launched->has_barriers)
        swapcontext(&tw_check_scheduler, &tw_check_contexts[thread]);
      else
        tw_check_run_thread();
    }
    tw_check_close();
  }
  if (tw_check_finished_threads < threads)
    TW_CHECK_FAIL("some threads of a block end while others wait at a barrier");
  for (int number = TW_CHECK_MOST_SHARED - 1; number >= 0; number--) {
    free(tw_check_shared_arrays[number]);
    tw_check_shared_arrays[number] = NULL;
  }
}

static void tw_driver_load(const tw_gpu_module *module, tw_gpu_width width)
{
  for (int number = 0; number < module->count; number++)
    module->kernels[number].handles[width] = (const tw_check_kernel *)module->code + number;
}

static void tw_driver_launch(const tw_gpu_kernel *kernel, tw_gpu_width width, const long *blocks, int count,
                             const tw_gpu_value *arguments)
{
  tw_check_launched = kernel->handles[width];
  for (int number = 0; number < count; number++)
    tw_check_arguments[number] = (void *)arguments[number].address;
  memcpy(tw_check_blocks, blocks, sizeof tw_check_blocks);
  tw_check_open("blocks");
  for (tw_check_block[2] = 0; tw_check_block[2] < blocks[2]; tw_check_block[2]++)
    for (tw_check_block[1] = 0; tw_check_block[1] < blocks[1]; tw_check_block[1]++)
      for (tw_check_block[0] = 0; tw_check_block[0] < blocks[0]; tw_check_block[0]++) {
        tw_check_next();
        tw_check_run_block(kernel->threads);
      }
  tw_check_close();
}

static void *tw_driver_allocate(long bytes, const char *name) { return malloc(bytes); }

static void tw_driver_copy(const tw_gpu_transfer *transfer, int to_device)
{
  for (long row = 0; row < transfer->rows; row++) {
    char *on_device = (char *)transfer->buffer + transfer->offset + row * transfer->pitch;
    char *on_host = (char *)transfer->host + row * transfer->pitch;
    memcpy(to_device ? on_device : on_host, to_device ? on_host : on_device, transfer->bytes);
  }
}

static void tw_driver_move(void *to, long to_offset, void *from, long from_offset, long bytes)
{
  memcpy((char *)to + to_offset, (char *)from + from_offset, bytes);
}

static void tw_driver_finish(void) {}

static void tw_driver_free(void *buffer) { free(buffer); }
