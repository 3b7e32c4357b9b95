// npm run soak [-- JOBS [SEED]]
import { soak } from '../test/jobs/soak.ts';

const [jobs = 1000, seed = 1] = process.argv.slice(2).map(Number);
const { statuses, kills, faults } = await soak({ jobs, seed });
console.log(`${jobs} jobs, seed ${seed}\nkilled: ${JSON.stringify(kills)}\nended:  ${JSON.stringify(statuses)}`);
console.log(faults.join('\n') || 'Every job is in a true final state, and no process is left.');
process.exitCode = faults.length > 0 ? 1 : 0;
