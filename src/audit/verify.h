/* Reads all of a source, and notes every file that is damaged. */
#pragma once

#include "audit/findings.h"
#include "segment/version.h"

/* `known` may be NULL. Sets the verdict's totals. */
mt_code mt_verify_files(mt_site *site, mt_source_request request, bool only_data,
                        const mt_version *known, mt_findings *findings, mt_verdict *out,
                        mt_err *err);

/* Warns of keys that have several live rows. */
mt_code mt_verify_keys(const mt_version *version, const char *source, mt_findings *findings,
                       mt_err *err);
