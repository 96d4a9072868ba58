import { install, TOOLSETS } from '../beds/programs.ts';

export default function installToolsets() {
  for (const name of Object.keys(TOOLSETS)) install(name);
}
