
/* The driver for OpenCL. */
#include "driver.h"
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The words in which the kernels are written. `tw_index` is `int` or `long`. */
static const char tw_cl_dialect[] =
#ifndef TILEWRIGHT_CONTRACT
  "#pragma OPENCL FP_CONTRACT OFF\n"
#endif
  "#define TW_ENTRY(x, y, z) __kernel __attribute__((reqd_work_group_size(x, y, z))) void\n"
  "#define TW_GLOBAL __global\n"
  "#define TW_RESTRICT restrict\n"
  "#define TW_SHARED __local __attribute__((aligned(16)))\n"
  "#define TW_BARRIER() barrier(CLK_LOCAL_MEM_FENCE)\n"
  "#define TW_THREAD_X ((int)get_local_id(0))\n"
  "#define TW_THREAD_Y ((int)get_local_id(1))\n"
  "#define TW_THREAD_Z ((int)get_local_id(2))\n"
  "#define TW_BLOCK_X ((tw_index)get_group_id(0))\n"
  "#define TW_BLOCK_Y ((tw_index)get_group_id(1))\n"
  "#define TW_BLOCK_Z ((tw_index)get_group_id(2))\n"
  "#define TW_BLOCKS_X ((tw_index)get_num_groups(0))\n"
  "#define TW_BLOCKS_Y ((tw_index)get_num_groups(1))\n"
  "#define TW_BLOCKS_Z ((tw_index)get_num_groups(2))\n"
  "tw_index tw_min(tw_index a, tw_index b) { return min(a, b); }\n"
  "tw_index tw_max(tw_index a, tw_index b) { return max(a, b); }\n"
  "tw_index tw_floor_div(tw_index a, tw_index b) { return (a < 0 ? a - b + 1 : a) / b; }\n"
  "tw_index tw_anew(tw_index a) { return a; }\n"
  "tw_index tw_quotient(tw_index a, tw_index b, ulong inverse)\n"
  "{\n"
  "  return sizeof a == 4 ? (tw_index)mul_hi(inverse, (ulong)(2u * a)) : a / b;\n"
  "}\n"
  "tw_index tw_remainder(tw_index a, tw_index b, ulong inverse) { return a - tw_quotient(a, b, inverse) * b; }\n";

static struct {
  cl_device_id device;
  cl_context context;
  cl_command_queue queue;
  char name[1024];
  unsigned long launches;
  char is_busy; /* Threads take turns to load kernels and to set their arguments. */
} tw_cl;

TW_FUNCTION void tw_cl_lock(void)
{
  while (__atomic_test_and_set(&tw_cl.is_busy, __ATOMIC_ACQUIRE)) {
  }
}

TW_FUNCTION void tw_cl_unlock(void) { __atomic_clear(&tw_cl.is_busy, __ATOMIC_RELEASE); }

#define TW_CL_FAIL(...) (fputs("tilewright: ", stderr), fprintf(stderr, __VA_ARGS__), fputs("\n", stderr), exit(1))

TW_FUNCTION void tw_cl_check(cl_int status, const char *call)
{
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY)
    TW_CL_FAIL("the OpenCL device %s has too little memory (%s gave error %d)", tw_cl.name, call, status);
  if (status != CL_SUCCESS)
    TW_CL_FAIL("%s failed with OpenCL error %d", call, status);
}

#define TW_CL(call, ...) tw_cl_check(call(__VA_ARGS__), #call)
#define TW_CL_ASK(device, what, answer) TW_CL(clGetDeviceInfo, device, what, sizeof answer, &answer, NULL)

enum { TW_CL_MOST = 64 };

TW_FUNCTION unsigned tw_cl_list_devices(cl_device_id *devices)
{
  const cl_int no_platform = -1001; /* from the loader */
  cl_platform_id platforms[TW_CL_MOST];
  cl_uint platform_count = 0, count = 0;
  cl_int status = clGetPlatformIDs(TW_CL_MOST, platforms, &platform_count);
  if (status == no_platform)
    return 0;
  tw_cl_check(status, "clGetPlatformIDs");
  for (cl_uint p = 0; p < platform_count && p < TW_CL_MOST && count < TW_CL_MOST; p++) {
    cl_uint more = 0;
    status = clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, TW_CL_MOST - count, devices + count, &more);
    if (status != CL_DEVICE_NOT_FOUND) {
      tw_cl_check(status, "clGetDeviceIDs");
      count = tw_min(count + more, TW_CL_MOST);
    }
  }
  return count;
}

/* `wish` is a number, gpu, cpu or a part of a name. */
TW_FUNCTION int tw_cl_is_wanted(cl_device_id device, unsigned number, const char *wish)
{
  cl_device_type type;
  char *end;
  const unsigned long wanted = strtoul(wish, &end, 10);
  TW_CL_ASK(device, CL_DEVICE_TYPE, type);
  TW_CL_ASK(device, CL_DEVICE_NAME, tw_cl.name);
  if (strcmp(wish, "gpu") == 0 || strcmp(wish, "cpu") == 0)
    return (type & (*wish == 'g' ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_CPU)) != 0;
  return *end || wanted >= TW_CL_MOST ? strstr(tw_cl.name, wish) != NULL : wanted == number;
}

/* Takes the device that TILEWRIGHT_DEVICE names, or else the first GPU, or else the first device. */
TW_FUNCTION void tw_cl_start(void)
{
  cl_device_id devices[TW_CL_MOST];
  const unsigned count = tw_cl_list_devices(devices);
  const char *wish = getenv("TILEWRIGHT_DEVICE");
  const int has_wish = wish && *wish;
  unsigned chosen = 0;
  cl_int status;
  if (!count)
    TW_CL_FAIL("there is no OpenCL device; install a GPU's driver, or PoCL to run on the processor");
  while (chosen < count && !tw_cl_is_wanted(devices[chosen], chosen, has_wish ? wish : "gpu"))
    chosen++;
  if (chosen == count && has_wish) {
    fprintf(stderr, "tilewright: no OpenCL device matches TILEWRIGHT_DEVICE=%s; the devices are", wish);
    for (unsigned number = 0; number < count; number++) {
      TW_CL_ASK(devices[number], CL_DEVICE_NAME, tw_cl.name);
      fprintf(stderr, " %u (%s)%s", number, tw_cl.name, number + 1 < count ? "," : "\n");
    }
    exit(1);
  }
  tw_cl.device = devices[chosen < count ? chosen : 0];
  TW_CL_ASK(tw_cl.device, CL_DEVICE_NAME, tw_cl.name);
  tw_cl.context = clCreateContext(NULL, 1, &tw_cl.device, NULL, NULL, &status);
  tw_cl_check(status, "clCreateContext");
  tw_cl.queue = clCreateCommandQueue(tw_cl.context, tw_cl.device, 0, &status);
  tw_cl_check(status, "clCreateCommandQueue");
}

TW_FUNCTION cl_program tw_cl_build(const tw_gpu_module *module, tw_gpu_width width)
{
  cl_device_fp_config single, twice = 0;
  cl_int status;
  /* An old device refuses the question if it has no double precision. */
  if (module->needs_double &&
      (clGetDeviceInfo(tw_cl.device, CL_DEVICE_DOUBLE_FP_CONFIG, sizeof twice, &twice, NULL) != CL_SUCCESS || !twice))
    TW_CL_FAIL("the OpenCL device %s has no double precision; use float, or choose another with TILEWRIGHT_DEVICE",
               tw_cl.name);
  TW_CL_ASK(tw_cl.device, CL_DEVICE_SINGLE_FP_CONFIG, single);
  const char *texts[] = {module->needs_double ? "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n" : "\n",
                         width == TW_WIDE ? "typedef long tw_index;\n" : "typedef int tw_index;\n", tw_cl_dialect,
                         module->code};
  const char *options =
      single & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w";
  const cl_program program = clCreateProgramWithSource(tw_cl.context, 4, texts, NULL, &status);
  tw_cl_check(status, "clCreateProgramWithSource");
  status = clBuildProgram(program, 1, &tw_cl.device, options, NULL, NULL);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    size_t length;
    TW_CL(clGetProgramBuildInfo, program, tw_cl.device, CL_PROGRAM_BUILD_LOG, 0, NULL, &length);
    char *text = calloc(length + 1, 1);
    if (text)
      TW_CL(clGetProgramBuildInfo, program, tw_cl.device, CL_PROGRAM_BUILD_LOG, length, text, NULL);
    TW_CL_FAIL("the OpenCL device %s cannot build the kernels:\n%s", tw_cl.name, text ? text : "");
  }
  tw_cl_check(status, "clBuildProgram");
  return program;
}

TW_FUNCTION void tw_cl_check_fit(const tw_gpu_kernel *kernel, cl_kernel handle)
{
  size_t most, sides[TW_CL_MOST];
  cl_ulong used, room;
  const int *threads = kernel->threads;
  TW_CL(clGetKernelWorkGroupInfo, handle, tw_cl.device, CL_KERNEL_WORK_GROUP_SIZE, sizeof most, &most, NULL);
  TW_CL(clGetKernelWorkGroupInfo, handle, tw_cl.device, CL_KERNEL_LOCAL_MEM_SIZE, sizeof used, &used, NULL);
  TW_CL_ASK(tw_cl.device, CL_DEVICE_MAX_WORK_ITEM_SIZES, sides);
  TW_CL_ASK(tw_cl.device, CL_DEVICE_LOCAL_MEM_SIZE, room);
  if (threads[0] * threads[1] * threads[2] > (long)most || threads[0] > (long)sides[0] ||
      threads[1] > (long)sides[1] || threads[2] > (long)sides[2])
    TW_CL_FAIL("the OpenCL device %s cannot run blocks of %d x %d x %d threads; compile with a smaller --block-size",
               tw_cl.name, threads[0], threads[1], threads[2]);
  if (used > room)
    TW_CL_FAIL("the OpenCL device %s has too little local memory, %lu bytes for %lu; "
               "compile with a smaller --tile-size",
               tw_cl.name, (unsigned long)room, (unsigned long)used);
}

TW_DRIVER void tw_driver_load(const tw_gpu_module *module, tw_gpu_width width)
{
  tw_cl_lock();
  if (!tw_cl.queue)
    tw_cl_start();
  if (!module->kernels[0].handles[width]) {
    const cl_program program = tw_cl_build(module, width);
    for (tw_gpu_kernel *kernel = module->kernels; kernel < module->kernels + module->count; kernel++) {
      cl_int status;
      kernel->handles[width] = clCreateKernel(program, kernel->name, &status);
      tw_cl_check(status, "clCreateKernel");
      tw_cl_check_fit(kernel, (cl_kernel)kernel->handles[width]);
    }
    TW_CL(clReleaseProgram, program);
  }
  tw_cl_unlock();
}

TW_DRIVER void *tw_driver_allocate(long bytes, const char *name)
{
  cl_int status;
  const cl_mem buffer = clCreateBuffer(tw_cl.context, CL_MEM_READ_WRITE, bytes, NULL, &status);
  if (status == CL_INVALID_BUFFER_SIZE || status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_RESOURCES)
    TW_CL_FAIL("the OpenCL device %s has too little memory for the %ld bytes of %s", tw_cl.name, bytes, name);
  tw_cl_check(status, "clCreateBuffer");
  return buffer;
}

TW_DRIVER void tw_driver_copy(const tw_gpu_transfer *transfer, int to_device)
{
  const size_t offset = transfer->offset, bytes = transfer->bytes, pitch = transfer->pitch;
  const cl_mem buffer = transfer->buffer;
  if (transfer->rows == 1 && to_device) {
    TW_CL(clEnqueueWriteBuffer, tw_cl.queue, buffer, CL_TRUE, offset, bytes, transfer->host, 0, NULL, NULL);
    return;
  }
  if (transfer->rows == 1) {
    TW_CL(clEnqueueReadBuffer, tw_cl.queue, buffer, CL_TRUE, offset, bytes, transfer->host, 0, NULL, NULL);
    return;
  }
  const size_t in_buffer[] = {offset % pitch, offset / pitch, 0}, on_host[] = {0, 0, 0};
  const size_t sides[] = {bytes, transfer->rows, 1};
  if (to_device)
    TW_CL(clEnqueueWriteBufferRect, tw_cl.queue, buffer, CL_TRUE, in_buffer, on_host, sides, pitch, 0, pitch, 0,
          transfer->host, 0, NULL, NULL);
  else
    TW_CL(clEnqueueReadBufferRect, tw_cl.queue, buffer, CL_TRUE, in_buffer, on_host, sides, pitch, 0, pitch, 0,
          transfer->host, 0, NULL, NULL);
}

TW_DRIVER void tw_driver_move(void *to, long to_offset, void *from, long from_offset, long bytes)
{
  TW_CL(clEnqueueCopyBuffer, tw_cl.queue, from, to, from_offset, to_offset, bytes, 0, NULL, NULL);
}

TW_DRIVER void tw_driver_launch(const tw_gpu_kernel *kernel, tw_gpu_width width, const long *blocks, int count,
                                const tw_gpu_value *arguments)
{
  const cl_kernel handle = (cl_kernel)kernel->handles[width];
  size_t grid[3], block[3];
  for (int axis = 0; axis < 3; axis++) {
    block[axis] = kernel->threads[axis];
    grid[axis] = block[axis] * blocks[axis];
  }
  tw_cl_lock();
  for (int a = 0; a < count; a++)
    TW_CL(clSetKernelArg, handle, a, arguments[a].bytes, arguments[a].address);
  TW_CL(clEnqueueNDRangeKernel, tw_cl.queue, handle, 3, NULL, grid, block, 0, NULL, NULL);
  /* A queue has no limit of its own, and each waiting launch takes memory. */
  const int is_long = ++tw_cl.launches % 1024 == 0;
  tw_cl_unlock();
  if (is_long)
    tw_driver_finish();
}

TW_DRIVER void tw_driver_finish(void) { TW_CL(clFinish, tw_cl.queue); }

TW_DRIVER void tw_driver_free(void *buffer) { TW_CL(clReleaseMemObject, buffer); }
