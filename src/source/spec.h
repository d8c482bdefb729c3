/* A collection's external_source and external_spec. */
#pragma once

#include "source/source.h"

/* The spec of a source that comes without one. */
#define MT_MIRROR_SPEC "{\"format\":\"milvus-table\"}"

/* Checks the spec and finds its format. Errors never quote it, since it may hold secrets. */
mt_code mt_spec_format(const char *spec, const mt_format **out, mt_err *err);

/* Checks the form of a source and its spec, and gives them as replies and job records show them:
 * a relative path made absolute, and secrets replaced by "***". */
mt_code mt_source_check(const char *source, const char *spec, mt_arena *arena,
                        const char **shown_source, const char **shown_spec, mt_err *err);

/* Checks a source and gives the address that stores take: an absolute path. */
mt_code mt_source_address(const char *source, mt_arena *arena, const char **out, mt_err *err);
