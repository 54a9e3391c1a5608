// Version 1 of lockstorm's driver protocol, with a goroutine for each client.
//
// Nothing here knows the lock library. To test your own lock, edit lock.go.

package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"strconv"
	"sync"
	"time"
	_ "unsafe" // For go:linkname.

	"golang.org/x/sys/unix"
)

const (
	flushInterval = 5 * time.Millisecond
	// Go's timers are good to a millisecond or so. The end of a sleep uses a timerfd instead.
	fineSleep = 2 * time.Millisecond
)

// now is CLOCK_MONOTONIC itself. Package time counts from the start of the process instead.
//
//go:linkname now runtime.nanotime
func now() int64

var (
	// ErrBusy is what Acquire returns when another owner has the lock.
	ErrBusy = errors.New("busy")
	// ErrNotOwner is what Release returns when the lock was no longer this client's.
	ErrNotOwner = errors.New("not the owner")
)

// Acquire takes a lock. Its context ends at `cancel`, but not at `stop`, which must not
// abandon a command in flight.
type Acquire func(context.Context, *Attempt) (Held, error)

// Held is a grant. Token is 0 if the library gives none.
type Held struct {
	Release func() error
	Token   uint64
}

// Attempt is one call for a lock. Any goroutine may report on its hold.
type Attempt struct {
	Name   string
	Client int
	lost   chan struct{}
}

// Lost reports that the library says that the lock is gone.
func (a *Attempt) Lost() { signal(a.lost) }

// Renewed reports a renewal, and how long the lease before it had left.
func (a *Attempt) Renewed(left time.Duration) { step(a.Client, "renewed", max(0, int64(left))) }

// Setup is the `setup` message.
type Setup struct {
	Clients int
	Prefix  string
	Live    bool
	Redis   struct {
		Topology, Username, Password string
		Addresses                    []string
		AddressMap                   map[string]string `json:"address_map"`
		PrimaryName                  string            `json:"primary_name"`
		Database                     int
		TLS                          bool
	}
	Lock struct {
		Wait    *time.Duration `json:"wait_ns"` // Nil: as long as it takes. 0: one attempt.
		TTLMs   int64          `json:"ttl_ms"`
		OnLoss  string         `json:"on_loss"`
		Expiry  string
		Options map[string]any
	}
}

// Duration reads an option, and says whether it is there.
func (s *Setup) Duration(option string) (time.Duration, bool) {
	ms, given := read(s, option, `a duration such as "10ms"`, func(ms float64) bool { return ms >= 0 })
	return time.Duration(ms * 1e6), given
}

// Count reads an option, and says whether it is there.
func (s *Setup) Count(option string) (int, bool) {
	whole := func(n float64) bool { return n >= 1 && n == math.Trunc(n) }
	n, given := read(s, option, "a whole number from 1 up", whole)
	return int(n), given
}

// Flag reads an option that is false unless it is there.
func (s *Setup) Flag(option string) bool {
	flag, _ := read(s, option, "true or false", func(bool) bool { return true })
	return flag
}

func read[T any](s *Setup, option, expected string, valid func(T) bool) (T, bool) {
	raw, given := s.Lock.Options[option]
	value, ok := raw.(T)
	if given && !(ok && valid(value)) {
		fatal(fmt.Errorf("%s must be %s", option, expected), true)
	}
	return value, given
}

var (
	output            = os.Stdout
	live              bool
	stopped           = make(chan struct{})
	stamping, writing sync.Mutex
	steps, line       []byte
)

// Stopped says whether `stop` has come, so that Acquire can give up between commands.
func Stopped() bool {
	select {
	case <-stopped:
		return true
	default:
		return false
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func send(message map[string]any) { check(json.NewEncoder(output).Encode(message)) }

func fatal(err error, badInput bool) {
	send(map[string]any{"type": "fatal", "message": err.Error(), "bad_input": badInput})
	os.Exit(1)
}

func signal(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

func step(client int, name string, detail any) int64 {
	text := []byte("null")
	if detail != nil {
		text, _ = json.Marshal(detail) // A number or a string.
	}
	stamping.Lock()
	at := now()
	steps = strconv.AppendInt(append(steps, ",["...), int64(client), 10)
	steps = append(append(append(steps, `,"`...), name...), `",`...)
	steps = append(append(append(strconv.AppendInt(steps, at, 10), ','), text...), ']')
	stamping.Unlock()
	if live {
		flush()
	}
	return at
}

func flush() {
	writing.Lock()
	defer writing.Unlock()
	stamping.Lock()
	batch := bytes.TrimPrefix(steps, []byte(","))
	line = fmt.Appendf(line[:0], `{"type":"steps","now_ns":%d,"steps":[%s]}`+"\n", now(), batch)
	steps = steps[:0]
	stamping.Unlock()
	_, err := output.Write(line)
	check(err)
}

type job struct {
	client, due, think, hold, depth int64
	key, work                       string
}

// UnmarshalJSON splits a job itself, which costs a fraction of decoding a mixed array.
func (j *job) UnmarshalJSON(data []byte) (err error) {
	next := func() []byte {
		field, rest, _ := bytes.Cut(data, []byte(","))
		data = rest
		return bytes.Trim(field, `[] "`)
	}
	number := func() int64 {
		value, problem := strconv.ParseInt(string(next()), 10, 64)
		err = errors.Join(err, problem)
		return value
	}
	j.client, j.key, j.due, j.think = number(), string(next()), number(), number()
	j.hold, j.depth, j.work = number(), number(), string(next())
	return err
}

// client is one owner, which runs its jobs in order.
type client struct {
	setup   *Setup
	acquire Acquire
	arrived chan struct{}
	timerFd int
	timer   *os.File

	sync.Mutex // Guards the rest.
	jobs       []job
	cancel     context.CancelFunc
}

func (c *client) run() {
	for range c.arrived {
		c.Lock()
		jobs := c.jobs
		c.jobs = nil
		c.Unlock()
		for _, j := range jobs {
			c.sleep(max(now()+j.think, j.due), stopped, nil)
			if Stopped() {
				return
			}
			name, detail := c.attempt(j)
			step(int(j.client), name, detail)
		}
	}
}

// attempt returns the step that ends it.
func (c *client) attempt(j job) (string, any) {
	attempt := &Attempt{c.setup.Prefix + j.key, int(j.client), make(chan struct{}, 1)}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	c.Lock()
	c.cancel = cancel
	c.Unlock()
	step(attempt.Client, "ask", nil)
	grants := make([]Held, 0, 1)
	for range j.depth {
		held, err := c.acquire(ctx, attempt)
		if err == nil {
			grants = append(grants, held)
			continue
		}
		release(grants)
		if ctx.Err() != nil || errors.Is(err, context.Canceled) {
			return "cancelled", nil
		} else if errors.Is(err, ErrBusy) {
			return "refused", nil
		}
		return "error", err.Error()
	}
	if Stopped() {
		release(grants)
		return "cancelled", nil
	}
	var token any
	if grants[0].Token != 0 {
		token = grants[0].Token
	}
	entered := step(attempt.Client, "enter", token)
	step(attempt.Client, c.hold(attempt, j, entered), nil)
	if j.work == "forget" {
		return "kept", nil
	}
	return release(grants)
}

// hold returns the step that ends it.
func (c *client) hold(attempt *Attempt, j job, entered int64) string {
	until, over := entered+j.hold, chan struct{}(nil)
	if j.work == "hang" {
		until, over = math.MaxInt64, stopped
	}
	if c.sleep(until, over, attempt.lost) {
		step(attempt.Client, "lost", nil)
		if c.setup.Lock.OnLoss == "abort" {
			return "abort"
		}
		c.sleep(until, over, nil)
	}
	return "exit"
}

// sleep says whether the lock was lost.
func (c *client) sleep(until int64, over, lost chan struct{}) bool {
	if coarse := time.Duration(until-now()) - fineSleep; coarse > 0 {
		select {
		case <-lost:
			return true
		case <-over:
			return len(lost) > 0
		case <-time.After(coarse):
		}
	}
	if until > now() {
		expiry := unix.ItimerSpec{Value: unix.NsecToTimespec(until)}
		check(unix.TimerfdSettime(c.timerFd, unix.TFD_TIMER_ABSTIME, &expiry, nil))
		_, err := c.timer.Read(make([]byte, 8))
		check(err)
	}
	return len(lost) > 0
}

// release releases every grant, and returns the step that says how it went.
func release(grants []Held) (name string, detail any) {
	name = "released"
	for i := len(grants) - 1; i >= 0; i-- {
		if err := grants[i].Release(); errors.Is(err, ErrNotOwner) {
			name, detail = "not_owner", nil
		} else if err != nil {
			name, detail = "release_error", err.Error()
		}
	}
	return name, detail
}

// Serve speaks the protocol until the input ends.
func Serve(hello map[string]any, connect func(*Setup) (Acquire, error)) {
	os.Stdout = os.Stderr // A stray print goes to the log.
	hello["type"], hello["protocol"] = "hello", 1
	send(hello)
	input := json.NewDecoder(bufio.NewReaderSize(os.Stdin, 1<<16))
	receive := func(message any) {
		err := input.Decode(message)
		if err == io.EOF {
			os.Exit(0)
		}
		check(err)
	}
	var setup Setup
	receive(&setup)
	acquire, err := connect(&setup)
	if err != nil {
		fatal(err, false)
	}
	live = setup.Live
	clients := make([]client, setup.Clients)
	for i := range clients {
		c := &clients[i]
		c.setup, c.acquire, c.arrived, c.cancel = &setup, acquire, make(chan struct{}, 1), func() {}
		c.timerFd, err = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
		check(err)
		c.timer = os.NewFile(uintptr(c.timerFd), "timer")
		go c.run()
	}
	send(map[string]any{"type": "ready"})
	go func() {
		for range time.Tick(flushInterval) {
			flush()
		}
	}()
	for {
		var message struct {
			Type string
			Jobs []job
		}
		receive(&message)
		switch message.Type {
		case "jobs":
			for _, j := range message.Jobs {
				c := &clients[j.client]
				c.Lock()
				c.jobs = append(c.jobs, j)
				c.Unlock()
				signal(c.arrived)
			}
		case "cancel":
			for i := range clients {
				clients[i].Lock()
				clients[i].cancel()
				clients[i].Unlock()
			}
		case "stop":
			if !Stopped() {
				close(stopped)
			}
		}
	}
}
