/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A spin model of the protocol in kmod/ring.h and kmod/ring.c, with a step for each shared access.
 *
 * One CPU writes at LEVELS levels: an interrupt, an NMI, and so on. A level can come in between any
 * two steps of those below it, and runs to its end before they go on. The reader is on another CPU.
 * A byte stands for eight, and memory is sequentially consistent: the model says nothing about the
 * barriers.
 *
 * It checks that
 *	- no writer touches a byte that is unread, or that another writer has claimed,
 *	- the reader sees only whole records, in order,
 *	- the head never steps back, and once the CPU is done it covers all that was claimed.
 * With WILD_TAIL the reader stores any tail, and a claim must still fit the double mapping.
 *
 * Each BREAK_X takes one precaution out, to show that it is needed and that the model can fail.
 */
#define SIZE 4
#define SPARE 1
#define KEPT 1 /* the ring's last eighth */
#define MOST 2

#define FREE 0
#define UNFINISHED 9 /* any byte of a record but its first holds this or BODY */
#define BODY 8	     /* the first holds the record's size */

byte data[SIZE];
byte head, tail, claimed, limit, writers;

byte busy[LEVELS + 2]; /* 1 while that level is at work */

#define PREEMPTED(n) (busy[n + 1] || busy[n + 2])

inline enter()
{
	count = writers;
	writers = count + 1
}

inline commit()
{
	count = writers;
	if
#ifndef BREAK_NESTING
	:: count > 1 -> writers = count - 1
#endif
	:: else ->
		do
		:: seen = claimed;
			d_step { assert(seen >= head); head = seen };
			writers = 0;
			if
#ifndef BREAK_RECHECK
			:: seen != claimed -> writers = 1
#endif
			:: else -> break
			fi
		od
	fi;
	atomic { count = 0; seen = 0 }
}

inline refresh()
{
	d_step {
		room = position - tail;
#ifndef BREAK_DISTRUST
		room = (room < 0 || room > SIZE -> SIZE : room);
#endif
		room = SIZE - SPARE - room
	};
	limit = position + (room > 0 -> room : 0)
}

/* cmpxchg_local() */
inline advance(from, to)
{
#ifdef BREAK_ATOMIC_CLAIM
	ok = claimed == from;
	claimed = (ok -> to : claimed)
#else
	d_step { ok = claimed == from; claimed = (ok -> to : claimed) }
#endif
}

/* ring_claim_within() */
inline claim(wanted, spare)
{
	do
	:: position = claimed;
		if
		:: position + wanted > limit -> refresh()
		:: else -> room = wanted
		fi;
		if
		:: room + spare < wanted -> size = 0; break
		:: else -> advance(position, position + wanted)
		fi;
		if
		:: ok -> size = wanted; break
		:: else
		fi
	od
}

/* ring_claim_span(), from one byte to MOST */
inline claim_span()
{
	do
	:: position = claimed;
		room = limit - position;
		if
		:: room < MOST + KEPT -> refresh()
		:: else
		fi;
		if
		:: room < 1 -> size = 0; break
		:: else ->
			size = (room - KEPT < 1 -> 1 : (room - KEPT > MOST -> MOST : room - KEPT));
			advance(position, position + size)
		fi;
		if
		:: ok -> break
		:: else
		fi
	od
}

inline fill(from, to, old, new)
{
	d_step {
		for (i : from .. to - 1) {
#ifndef WILD_TAIL
			assert(data[i % SIZE] == old);
			data[i % SIZE] = new
#endif
			skip
		};
		i = 0
	}
}

inline write_record()
{
	enter();
	if
	:: claim(1, 0)
	:: level == 0 -> claim(1, SPARE)
	:: claim_span();
		if
		/* ring_trim_span(), of a span of which one byte was used */
		:: size > 1 ->
#ifdef BREAK_TRIM
			claimed = position + 1;
			ok = true;
#else
			advance(position + size, position + 1);
#endif
			size = (ok -> 1 : size)
		:: skip
		fi
	fi;
	assert(size <= SIZE && (!size || room <= SIZE));
	fill(position, position + size, FREE, UNFINISHED);
#ifdef BREAK_EARLY_COMMIT
	commit();
#endif
	fill(position + 1, position + size, UNFINISHED, BODY);
	fill(position, position + (size > 0), UNFINISHED, size);
#ifndef BREAK_EARLY_COMMIT
	commit();
#endif
	atomic { position = 0; size = 0; room = 0; ok = false }
}

proctype writer(byte level; byte records) provided (!PREEMPTED(level))
{
	byte position, size, count, seen, i;
	short room;
	bool ok;

	do
	:: d_step { records > 0 -> records--; busy[level] = 1 };
		write_record();
		d_step {
			busy[level] = 0;
			/* Unless another level was interrupted, nothing is left unpublished. */
			for (i : 0 .. LEVELS - 1) {
				count = count + busy[i]
			};
			assert(count || (head == claimed && !writers));
			count = 0;
			i = 0
		}
	:: records == 0 -> break
	od
}

proctype reader()
{
	byte seen, next, size, i;

end:	do
#ifdef WILD_TAIL
	:: tail = 0
	:: tail = claimed
	:: tail = claimed + SIZE
#else
	:: d_step { head != next -> seen = head };
		do
		:: d_step {
			next < seen ->
			size = data[next % SIZE];
			assert(size != FREE && size <= MOST && next + size <= seen);
			data[next % SIZE] = FREE;
			for (i : next + 1 .. next + size - 1) {
				assert(data[i % SIZE] == BODY);
				data[i % SIZE] = FREE
			};
			next = next + size;
			size = 0;
			i = 0
		}
		:: else -> break
		od;
		tail = next
#endif
	od
}

init
{
	atomic {
		run reader();
		run writer(0, RECORDS);
		run writer(1, RECORDS);
#if LEVELS > 2
		run writer(2, 1)
#endif
	}
}
