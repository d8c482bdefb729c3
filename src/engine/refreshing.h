#pragma once

#include "engine/engine.h"

/* Refreshes the collection from its own source as a job would, but on this thread. */
mt_code mt_refresh_now(mt_engine *engine, mt_handle *handle, mt_err *err);
