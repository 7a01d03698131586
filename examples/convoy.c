// SPDX-License-Identifier: MIT
/*
 * A small server with a lock convoy, for sleeptrace to find: four workers log each request, and a
 * fifth thread holds the log's lock while it waits for a slow disk.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>

#define WORKERS 4
#define FLUSHES 50

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool closing;
static unsigned long entries;

#define WAIT_MICROSECONDS(count) nanosleep(&(struct timespec){ 0, (count)*1000L }, NULL)

static void receive_request(void)
{
	WAIT_MICROSECONDS(1000);
}

static void append_to_log(void)
{
	pthread_mutex_lock(&log_lock);
	entries++;
	pthread_mutex_unlock(&log_lock);
}

static void *serve_requests(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	while (!closing) {
		receive_request();
		append_to_log();
	}
	return unused;
}

static void write_to_disk(void)
{
	WAIT_MICROSECONDS(16000);
}

/* The fault: the write belongs outside the lock. */
static void flush_log(void)
{
	pthread_mutex_lock(&log_lock);
	write_to_disk();
	pthread_mutex_unlock(&log_lock);
}

int main(void)
{
	pthread_t workers[WORKERS];

	for (int i = 0; i < WORKERS; i++)
		if (pthread_create(&workers[i], NULL, serve_requests, NULL) != 0)
			return 1;
	for (int i = 0; i < FLUSHES; i++) {
		WAIT_MICROSECONDS(4000);
		flush_log();
	}
	closing = true;
	for (int i = 0; i < WORKERS; i++)
		pthread_join(workers[i], NULL);
	printf("convoy: served %lu requests\n\n", entries);
	return 0;
}
