package orders;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.time.Duration;
import org.aspectj.lang.ProceedingJoinPoint;
import org.aspectj.lang.annotation.Around;
import org.aspectj.lang.annotation.Aspect;
import org.aspectj.lang.reflect.MethodSignature;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.context.expression.MethodBasedEvaluationContext;
import org.springframework.core.DefaultParameterNameDiscoverer;
import org.springframework.core.annotation.Order;
import org.springframework.expression.spel.standard.SpelExpressionParser;
import org.springframework.http.HttpStatus;
import org.springframework.stereotype.Component;
import org.springframework.web.server.ResponseStatusException;

/** Ordered before Spring's own advice, so that a method's transaction is inside its lock. */
@Aspect
@Component
@Order(0)
class LockAspect {
  private static final Logger LOG = LoggerFactory.getLogger(LockAspect.class);
  private static final long WAIT_MS = 10_000;
  private static final ThreadLocal<Long> TOKEN = new ThreadLocal<>();

  private final RedissonClient redisson;
  private final long leaseMs;
  private final boolean fenced;

  LockAspect(
      RedissonClient redisson,
      @Value("${orders.lease}") Duration lease,
      @Value("${orders.version}") Version version) {
    this.redisson = redisson;
    this.leaseMs = lease.toMillis();
    this.fenced = version == Version.FENCED;
  }

  /** The fencing token of the lock that this thread holds. */
  static long token() {
    return TOKEN.get();
  }

  @Around("within(orders..*) && @annotation(orders.DistributedLock)")
  Object underLock(ProceedingJoinPoint call) throws Throwable {
    RLock lock = acquire(key(call));
    try {
      return call.proceed();
    } finally {
      TOKEN.remove();
      try {
        lock.unlock();
      } catch (IllegalMonitorStateException lost) {
        LOG.warn("The lease on {} ran out", lock.getName());
      }
    }
  }

  private RLock acquire(String key) throws InterruptedException {
    if (fenced) {
      var lock = redisson.getFencedLock(key);
      Long token = lock.tryLockAndGetToken(WAIT_MS, leaseMs, MILLISECONDS);
      if (token != null) {
        TOKEN.set(token);
        return lock;
      }
    } else {
      var lock = redisson.getLock(key);
      if (lock.tryLock(WAIT_MS, leaseMs, MILLISECONDS)) {
        return lock;
      }
    }
    throw new ResponseStatusException(HttpStatus.CONFLICT, key + " is busy");
  }

  private static String key(ProceedingJoinPoint call) {
    var method = ((MethodSignature) call.getSignature()).getMethod();
    var context =
        new MethodBasedEvaluationContext(
            call.getTarget(), method, call.getArgs(), new DefaultParameterNameDiscoverer());
    String expression = method.getAnnotation(DistributedLock.class).key();
    return new SpelExpressionParser().parseExpression(expression).getValue(context, String.class);
  }
}
