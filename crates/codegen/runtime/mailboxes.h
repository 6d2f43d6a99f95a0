/* Send and Receive as single statements, for a kernel file's own schedule. */
#include "messages.h"

/* The message from one peer, and the message to it. */
typedef struct tw_mailbox tw_mailbox;

TW_FUNCTION tw_mailbox *tw_open_mailboxes(const tw_context *context, const tw_exchange *exchange);
TW_FUNCTION void tw_send(tw_mailbox *mailboxes, long peer, int array, const long *subscripts);
TW_FUNCTION void tw_receive(tw_mailbox *mailboxes, long peer, int array, const long *subscripts);
TW_FUNCTION void tw_close_mailboxes(const tw_context *context, tw_mailbox *mailboxes);
