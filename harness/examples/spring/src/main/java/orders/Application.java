package orders;

import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.client.codec.StringCodec;
import org.redisson.config.Config;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;

/** Ships each order once, however often it is asked to. */
@SpringBootApplication(proxyBeanMethods = false)
public class Application {
  public static void main(String[] arguments) {
    SpringApplication.run(Application.class, arguments);
  }

  @Bean(destroyMethod = "shutdown")
  RedissonClient redisson(@Value("${orders.redis}") String url) {
    Config config = new Config().setCodec(StringCodec.INSTANCE).setLazyInitialization(true);
    config.setNettyThreads(2).useSingleServer().setAddress(url).setConnectionMinimumIdleSize(2);
    return Redisson.create(config);
  }
}
