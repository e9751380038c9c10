/* Removes credentials from text that is about to be shown or logged. */
#ifndef DIBS_BASE_REDACT_H
#define DIBS_BASE_REDACT_H

/* Replaces the user information of each URL in `message`, and the value of each `password=`
 * parameter, with `*`. Works in place, and never lengthens the string. */
void redact_credentials(char *message);

#endif
