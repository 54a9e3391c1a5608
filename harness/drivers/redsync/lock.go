// Redsync's Mutex on go-redis. Replace connect and locks to test your own code.

package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log"
	"net"
	"runtime/debug"
	"time"

	"github.com/go-redsync/redsync/v4"
	pools "github.com/go-redsync/redsync/v4/redis"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"
)

func main() {
	Serve(map[string]any{
		"driver":     "redsync",
		"version":    version("github.com/go-redsync/redsync/v4"),
		"can":        []string{"watchdog", "loss_notice", "cancel"},
		"topologies": []string{"single", "replicated", "sentinel", "cluster", "quorum"},
		"options":    []string{"retry_delay", "tries", "fail_fast", "pool_size", "context_timeout"},
	}, locks)
}

func version(module string) string {
	build, _ := debug.ReadBuildInfo()
	for _, dependency := range build.Deps {
		if dependency.Path == module {
			return dependency.Version
		}
	}
	return "unknown"
}

// connect returns one pool, or one for each node of a quorum.
func connect(setup *Setup) []pools.Pool {
	server := setup.Redis
	options := redis.UniversalOptions{
		Addrs:                 server.Addresses,
		MasterName:            server.PrimaryName,
		Username:              server.Username,
		Password:              server.Password,
		DB:                    server.Database,
		ContextTimeoutEnabled: setup.Flag("context_timeout"),
	}
	options.PoolSize, _ = setup.Count("pool_size")
	if server.TLS {
		options.TLSConfig = &tls.Config{}
	}
	if len(server.AddressMap) > 0 {
		dial := redis.NewDialer(&redis.Options{DialTimeout: 5 * time.Second, TLSConfig: options.TLSConfig})
		options.Dialer = func(ctx context.Context, network, address string) (net.Conn, error) {
			return dial(ctx, network, cmp.Or(server.AddressMap[address], address))
		}
	}
	switch server.Topology {
	case "cluster":
		return []pools.Pool{goredis.NewPool(redis.NewClusterClient(options.Cluster()))}
	case "sentinel":
		return []pools.Pool{goredis.NewPool(redis.NewFailoverClient(options.Failover()))}
	}
	var nodes []pools.Pool
	for _, address := range server.Addresses {
		options.Addrs = []string{address}
		nodes = append(nodes, goredis.NewPool(redis.NewClient(options.Simple())))
	}
	return nodes
}

func locks(setup *Setup) (Acquire, error) {
	nodes := connect(setup)
	library := redsync.New(nodes...)
	wait, ttl := setup.Lock.Wait, time.Duration(setup.Lock.TTLMs)*time.Millisecond
	options := []redsync.Option{redsync.WithExpiry(ttl), redsync.WithFailFast(setup.Flag("fail_fast"))}
	if delay, given := setup.Duration("retry_delay"); given {
		options = append(options, redsync.WithRetryDelay(delay))
	}
	tries, limited := setup.Count("tries")
	if limited = limited && wait != nil; limited {
		options = append(options, redsync.WithTries(tries))
	}

	take := func(ctx context.Context, mutex *redsync.Mutex) error {
		if wait != nil && *wait == 0 {
			return mutex.TryLockContext(ctx)
		} else if wait != nil {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, *wait)
			defer cancel()
		}
		// One call gives up after 32 tries, which may be long before the wait is over.
		for {
			err := mutex.LockContext(ctx)
			if !isBusy(err) || limited || ctx.Err() != nil {
				return err
			} else if Stopped() {
				return context.Canceled
			}
		}
	}

	return func(ctx context.Context, attempt *Attempt) (Held, error) {
		mutex := library.NewMutex(attempt.Name, options...)
		if err := take(ctx, mutex); isBusy(err) {
			return Held{}, ErrBusy
		} else if err != nil {
			return Held{}, err
		}
		warning := time.AfterFunc(untilWarning(mutex, ttl), attempt.Lost)
		stopRenewing := func() {}
		if setup.Lock.Expiry == "watchdog" {
			ctx, stopRenewing = context.WithCancel(context.Background())
			go renew(ctx, mutex, ttl, warning, attempt)
		}
		return Held{Release: func() error {
			stopRenewing()
			warning.Stop()
			released, err := mutex.Unlock()
			if !released && !isUnreachable(err) {
				return ErrNotOwner
			}
			return err
		}}, nil
	}, nil
}

// untilWarning leaves the work a tenth of the ttl in which to stop before the lock ends.
func untilWarning(mutex *redsync.Mutex, ttl time.Duration) time.Duration {
	return time.Until(mutex.Until()) - ttl/10
}

// renew is the goroutine that the library's users write, since it has no watchdog.
func renew(ctx context.Context, mutex *redsync.Mutex, ttl time.Duration, warning *time.Timer, attempt *Attempt) {
	for pause := ttl / 3; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		expires := mutex.Until()
		extended, err := mutex.ExtendContext(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case extended:
			pause = ttl / 3
			warning.Reset(untilWarning(mutex, ttl))
			attempt.Renewed(time.Until(expires))
		case isUnreachable(err):
			pause = ttl / 20
			log.Print("renewal failed: ", err)
		default:
			attempt.Lost()
			return
		}
	}
}

func isBusy(err error) bool {
	var taken *redsync.ErrTaken
	var nodeTaken *redsync.ErrNodeTaken
	return errors.Is(err, redsync.ErrFailed) || errors.As(err, &taken) || errors.As(err, &nodeTaken)
}

func isUnreachable(err error) bool {
	var failure *redsync.RedisError
	return errors.As(err, &failure)
}
