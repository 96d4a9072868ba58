import { isRecord } from '../../../lib/input/document.ts';
import type { Field } from '../../field.ts';
import type { Container, TextMap } from '../model.ts';
import { flagOf, programOf } from '../programs.ts';
import { readPreStop } from './prestop.ts';

export interface ContainerContext {
  index: number;
  nativeSidecar: boolean;
  hostNetwork: boolean;
  /** A hook that is written in the wrong place. */
  misplacedHook?: Field;
}

export function readContainer(container: Field, context: ContainerContext): Container {
  const { index, nativeSidecar, hostNetwork, misplacedHook } = context;
  const name = container.at('name').text() ?? '';
  const image = container.at('image').text() ?? '';
  const command = container.at('command').texts();
  const argv = [...command, ...container.at('args').texts()];
  const program = programOf(name, image, argv);
  const written = container.at('lifecycle', 'preStop');
  const preStop = written.present ? written : misplacedHook;
  const hook =
    preStop && readPreStop(preStop, { image, hostNetwork, env: () => readVariables(container, '').values });
  const startsLastcall = image.includes('lastcall') || argv.some((word) => /lastcall/i.test(word));
  const isKnown = program !== undefined || startsLastcall;
  const { values, references } = readVariables(container, isKnown ? '' : 'LASTCALL_');
  const sources = container.at('envFrom').items();
  const nginxSettings = program === 'ingress-nginx' ? flagOf({ argv }, '--configmap')?.split('/') : undefined;
  return {
    name,
    index,
    line: (preStop ?? container).lazyLine(),
    nativeSidecar,
    hook,
    ports: readPorts(container),
    // Istio fills in the whole of a container whose image is `auto`, probes too.
    hasReadinessProbe:
      image === 'auto' || container.at('readinessProbe').present || container.at('startupProbe').present,
    program,
    image: startsLastcall ? image : undefined,
    argv: isKnown ? argv : [],
    commandLength: command.length,
    env: values,
    envReferences: references,
    configMaps: [
      ...sources.flatMap((source) => source.at('configMapRef', 'name').text() ?? []),
      ...(nginxSettings?.slice(-1) ?? []),
    ],
  };
}

function readPorts(container: Field): string[] {
  const ports: string[] = [];
  for (const port of container.at('ports').items()) {
    ports.push(port.at('containerPort').text() ?? '', port.at('name').text() ?? '');
  }
  return ports;
}

/** The variables with this prefix: those whose values are written out, and those that name a ConfigMap's key. */
function readVariables(
  container: Field,
  prefix: string,
): { values: TextMap; references?: Container['envReferences'] } {
  const values: [string, string][] = [];
  let references: Container['envReferences'];
  // Most containers have many variables and none that matters, so those are passed over unread.
  const isWanted = (item: unknown) =>
    isRecord(item) && typeof item.name === 'string' && item.name.startsWith(prefix);
  for (const variable of container.at('env').itemsWhere(isWanted)) {
    const name = variable.at('name').text() ?? '';
    const value = variable.at('value').text();
    const { name: configMap, key } = variable.at('valueFrom', 'configMapKeyRef').textMap();
    if (value !== undefined) values.push([name, value]);
    else if (configMap && key) (references ??= []).push({ name, configMap, key });
  }
  return { values: Object.fromEntries(values), references };
}
