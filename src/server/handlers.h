/* The handlers of the API's routes. */
#ifndef DIBS_SERVER_HANDLERS_H
#define DIBS_SERVER_HANDLERS_H

#include "server/service.h"

/* check_handler.c */
http_step handle_check;

/* Checks the names that handle_check has queued on this thread, and resumes their requests. */
void flush_pending_checks(void);

/* batch_handler.c */
http_step handle_batch_check;

/* owner_handlers.c */
http_step handle_claim, handle_hold, handle_end_hold, handle_release, handle_get_owner,
    handle_lookup;

/* status_handlers.c */
http_step handle_policy, handle_health, handle_readiness, handle_metrics, handle_openapi,
    handle_field_script;

#endif
