#!/usr/bin/env node
import { join } from 'node:path';

const { main }: typeof import('./main.ts') = require(join(__dirname, 'main.cjs'));
void main(process.argv.slice(2));
