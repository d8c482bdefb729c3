/* The way to stop a read that nobody waits for any more. It belongs to a thread, and the pool hands
 * it on to the threads that help. Only a read's own work checks it, so nothing that other calls
 * share is left half done. */
#pragma once

#include <pthread.h>

#include "base/error.h"

extern _Thread_local mt_interrupt mt_thread_interrupt;

static inline bool mt_is_interrupted(mt_interrupt interrupt)
{
    return interrupt.is_due && interrupt.is_due(interrupt.context);
}

static inline mt_code mt_check_interrupt(mt_err *err)
{
    return mt_is_interrupted(mt_thread_interrupt) ? mt_fail(err, MT_ECANCELLED, "cancelled")
                                                  : MT_OK;
}

/* Waits for the condition, but only for a moment, and then checks the interrupt. */
mt_code mt_wait_interruptibly(pthread_cond_t *condition, pthread_mutex_t *lock, mt_err *err);
