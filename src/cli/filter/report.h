/* Prints a filter's properties, as text or as one JSON object. */
#ifndef DIBS_CLI_FILTER_REPORT_H
#define DIBS_CLI_FILTER_REPORT_H

#include "cli/filter/location.h"

void print_plan(bool is_json, const dibs_filter_shape *shape);
void print_info(bool is_json, const dibs_filter_info *info);

/* Saves `filter` to `target`, and with --json prints its properties. */
dibs_status save_and_report(const filter_options *options, filter_location *target,
                            const dibs_filter *filter, dibs_error *error);

#endif
