// Real Redisson, for redisson.rs. Arguments: single or cluster, and a URL.
// It reads "lock NAME", "try NAME", "fence NAME" or "unlock NAME" and answers each with one line.

import java.io.BufferedReader;
import java.io.InputStreamReader;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;

public class Peer {
    public static void main(String[] arguments) throws Exception {
        Config config = new Config();
        if (arguments[0].equals("cluster")) {
            config.useClusterServers().addNodeAddress(arguments[1]);
        } else {
            config.useSingleServer().setAddress(arguments[1]);
        }
        RedissonClient client = Redisson.create(config);
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            System.out.println(obey(client, words[0], words[1]));
        }
        System.exit(0);
    }

    static Object obey(RedissonClient client, String verb, String name) {
        switch (verb) {
            case "lock":
                client.getLock(name).lock();
                return "locked";
            case "try":
                return client.getLock(name).tryLock();
            case "fence":
                return client.getFencedLock(name).lockAndGetToken();
            case "unlock":
                client.getLock(name).unlock();
                return "unlocked";
            default:
                throw new IllegalArgumentException(verb);
        }
    }
}
