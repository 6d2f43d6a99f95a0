/* What the user's own statements ask of the arrays that lie on the device. */
#include "mirrors.h"
#include "scopes.h"
#include <string.h>

static void tw_bring_back(int kind)
{
  if (kind == TILEWRIGHT_EVERYTHING)
    tw_keep_on_device(NULL, 0);
  TW_EACH_MIRROR(mirror)
    if (mirror->kind <= kind)
      tw_use_on_host(mirror->bytes, 0);
  tilewright_has_residents = tw_mirrors != NULL;
}

TW_FUNCTION void tw_gpu_leave_to_hooks(const tw_gpu_call *call)
{
  tw_gpu_leave_mirrors(call);
  /* The hooks of one thread do not see what the others touch. */
  if (!tw_mirrors || tw_is_among_users_threads())
    tw_keep_on_device(NULL, 0);
  tilewright_has_residents = tw_mirrors != NULL;
}

static void tilewright_touch(const volatile void *address, unsigned long bytes, int writes)
{
  const tw_interval interval = tw_bytes_at(address, bytes);
  TW_EACH_MIRROR(mirror)
    if (tw_meet(interval, mirror->bytes) && ++mirror->touches > TW_MOST_TOUCHES) {
      tw_use_on_host(mirror->bytes, writes);
      mirror->touches = 0;
    }
  tw_use_on_host(interval, writes);
}

static void tw_overwrite(void *address, unsigned long bytes)
{
  if (!tilewright_has_residents || !bytes)
    return;
  tw_forget_in(&tw_stale_on_host, tw_bytes_at(address, bytes));
  tw_forget_in(&tw_on_device, tw_bytes_at(address, bytes));
}

static void tw_discard(tw_interval interval)
{
  if (!tilewright_has_residents)
    return;
  tw_overwrite((void *)interval.start, interval.end - interval.start);
  tw_free_empty_mirrors();
  tilewright_has_residents = tw_mirrors != NULL;
}

static void *tilewright_memset(void *to, int byte, unsigned long bytes)
{
  tw_overwrite(to, bytes);
  return memset(to, byte, bytes);
}
